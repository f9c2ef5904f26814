//! Which ruling decides, and when none can.

use creditgate::gate::Money;
use creditgate::gate::floor::{Register, Ruling};
use proptest::array::uniform5;
use proptest::bool::weighted;
use proptest::strategy::{Just, Strategy};
use serde_json::json;

use crate::fixtures::*;

fn deciding(rulings: impl IntoIterator<Item = Ruling>) -> String {
    Register::new(rulings).floor().unwrap().ruling.clone()
}

#[track_caller]
fn assert_refuses(rulings: impl IntoIterator<Item = Ruling>, reason: &str, parts: &[&str]) {
    let refusal = Register::new(rulings).floor().unwrap_err();
    assert_eq!(refusal.reason(), reason);
    assert_says(refusal, parts);
}

#[test]
fn the_highest_standing_floor_decides() {
    assert_eq!(deciding([ruling("a", 90), ruling("b", 500), ruling("c", 200)]), "b");
}

#[test]
fn a_lower_ruling_can_supersede_a_higher_one() {
    let register = Register::new([ruling("old", 500), superseding("new", 200, &["old", "old"])]);
    assert_eq!(register.floor().unwrap().amount, Money::units(200));
    assert_eq!(register.superseded_by("old"), ["new"]);
}

#[test]
fn a_superseded_ruling_still_supersedes() {
    assert_eq!(deciding([ruling("a", 900), superseding("b", 500, &["a"]), superseding("c", 1, &["b"])]), "c");
}

#[test]
fn unbinding_takes_a_floor_off() {
    assert_eq!(deciding([unbound(ruling("high", 500)), ruling("low", 200)]), "low");
}

#[test]
fn unbinding_a_ruling_revives_what_it_superseded() {
    assert_eq!(deciding([ruling("old", 500), unbound(superseding("new", 200, &["old"]))]), "old");
}

#[test]
fn an_empty_register_refuses_since_the_product_has_no_number() {
    assert_refuses([], "NoFloor", &["no number of its own", "Apply a CreditFloor"]);
}

#[test]
fn a_register_where_nothing_stands_refuses_and_names_its_rulings() {
    assert_refuses([unbound(ruling("one", 1)), unbound(ruling("two", 2))], "NoFloor", &["one, two"]);
}

#[test]
fn an_unreadable_register_refuses_with_the_cause() {
    let register = Register::unreadable("the CRD is not installed".to_owned());
    assert!(!register.is_readable());
    assert_says(register.floor().unwrap_err(), &["cannot be read: the CRD is not installed"]);
}

#[test]
fn standing_floors_that_differ_in_currency_refuse() {
    let rulings = [ruling("dollars", 900), ruling_with("euros", json!({"currency": "eur"}))];
    assert_refuses(rulings, "InvalidFloor", &["differ in currency", "dollars in USD", "euros in EUR"]);
}

#[test]
fn a_floor_that_is_not_in_usd_refuses() {
    assert_refuses([ruling_with("euros", json!({"currency": "EUR"}))], "InvalidFloor", &["ruling euros", "in USD"]);
}

#[test]
fn one_unusable_amount_refuses_even_beside_a_good_floor() {
    for amount in ["-1", "NaN", "inf", "lots", "", "1e30"] {
        assert_refuses([ruling("good", 900), ruling("bad", amount)], "InvalidFloor", &["ruling bad cannot be used"]);
    }
}

#[test]
fn a_bad_ruling_that_does_not_stand_is_harmless() {
    for bad in [ruling("bad", "NaN"), ruling_with("bad", json!({"currency": "EUR"}))] {
        assert_eq!(deciding([bad.clone(), superseding("good", 1, &["bad"])]), "good");
        assert_eq!(deciding([unbound(bad), ruling("good", 1)]), "good");
    }
}

#[test]
fn a_circle_refuses_even_beside_a_standing_floor_and_names_only_its_members() {
    let rulings = [
        superseding("a", 1, &["b"]),
        superseding("b", 2, &["c", "below"]),
        superseding("c", 3, &["a"]),
        superseding("above", 4, &["a"]),
        ruling("below", 5),
    ];
    assert_refuses(rulings, "InvalidFloor", &["in a circle: a, b, c."]);
}

#[test]
fn a_ruling_that_supersedes_itself_is_a_circle() {
    assert_refuses([superseding("a", 1, &["a"]), ruling("b", 2)], "InvalidFloor", &["in a circle: a."]);
}

#[test]
fn unbinding_one_member_breaks_a_circle() {
    assert_eq!(deciding([superseding("a", 1, &["b"]), unbound(superseding("b", 2, &["a"]))]), "a");
}

#[test]
fn any_register_in_any_order_agrees_with_a_search_of_every_path() {
    const IDS: [&str; 5] = ["a", "b", "c", "d", "e"];
    fn has_path(bound: &[&Ruling], from: &Ruling, steps: usize) -> bool {
        steps == 0 || bound.iter().any(|to| from.supersedes.contains(&to.id) && has_path(bound, to, steps - 1))
    }
    let any_ruling = |id| {
        (uniform5(weighted(1.0 / 7.0)), 0..4_u8, weighted(2.0 / 3.0)).prop_map(move |(named, amount, bound)| {
            let older: Vec<_> = IDS.into_iter().zip(named).filter_map(|(id, named)| named.then_some(id)).collect();
            Ruling { bound, ..superseding(id, amount, &older) }
        })
    };
    for_any((IDS.map(any_ruling), Just([0, 1, 2, 3, 4]).prop_shuffle()), |(rulings, order)| {
        let bound: Vec<_> = rulings.iter().filter(|ruling| ruling.bound).collect();
        let standing = bound.iter().filter(|ruling| !bound.iter().any(|other| other.supersedes.contains(&ruling.id)));
        // A path with as many steps as there are rulings visits one of them twice.
        let expected = if bound.iter().any(|ruling| has_path(&bound, ruling, IDS.len())) {
            Err("InvalidFloor")
        } else {
            standing.map(|ruling| ruling.amount.clone().unwrap()).max().ok_or("NoFloor")
        };
        let register = Register::new(rulings.clone());
        let found = register.floor().map(|floor| floor.amount).map_err(|refusal| refusal.reason());
        assert_eq!(found, expected);
        assert_eq!(Register::new(order.map(|place: usize| rulings[place].clone())).floor(), register.floor());
    });
}

#[test]
fn a_renewed_register_shares_the_rulings_that_have_not_changed() {
    let earlier = Register::new([ruling("kept", 100), ruling("raised", 200), ruling("dropped", 900)]);
    let later = earlier.renewed([ruling("kept", 100), ruling("raised", 300)]);
    assert!(std::ptr::eq(earlier.get("kept").unwrap(), later.get("kept").unwrap()));
    assert_eq!(later.floor(), Register::new([ruling("raised", 300)]).floor());
    assert_eq!(later.get("dropped"), None);
}
