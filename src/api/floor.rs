//! `CreditFloor`: one ruling on how much credit to keep.

use std::collections::BTreeMap;

use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use kube::CustomResource;
use kube::core::{Expression, Selector};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::amount::{self, Amount};
use super::conditions::Conditions;
use super::crds::rule;
use super::problem::Findings;
use crate::gate::floor::{FloorFault, Register, Ruling};
use crate::gate::money::{Money, Round};
use crate::gate::scope::{self, Requirement, Scope};
use crate::gate::text::quoted;
use crate::gate::words;

/// The ruling.
#[derive(CustomResource, Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[kube(
    group = "creditgate.dev",
    version = "v1",
    kind = "CreditFloor",
    category = "creditgate",
    status = "CreditFloorStatus",
    doc = "One ruling on how much Azure credit to keep. Its name is the ruling's id. The highest standing floor decides.",
    printcolumn(name = "Amount", type_ = "string", json_path = ".spec.amount"),
    printcolumn(name = "Currency", type_ = "string", json_path = ".spec.currency"),
    printcolumn(name = "Standing", type_ = "boolean", json_path = ".status.standing"),
    printcolumn(name = "Status", type_ = "string", json_path = ".status.conditions[?(@.type==\"Ready\")].reason"),
    printcolumn(name = "Said", type_ = "string", json_path = ".spec.said"),
    printcolumn(name = "Valid-Until", type_ = "string", json_path = ".spec.validUntil", priority = "1"),
    printcolumn(name = "Age", type_ = "date", json_path = ".metadata.creationTimestamp")
)]
#[serde(rename_all = "camelCase")]
pub struct CreditFloorSpec {
    /// The balance to stay above, at or above zero: 500, 499.5 or "499.50". A freeze takes none.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub amount: Option<Amount>,
    /// The currency of the amount, in any letter case. It must be USD, as Azure's prices are.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    #[schemars(length(max = 16))]
    pub currency: String,
    /// The ruling in the words of whoever gave it. Refusals quote them.
    #[schemars(length(max = 4096), extend("x-kubernetes-validations" = [rule("self.trim() != ''", SAY_IT)]))]
    pub said: String,
    /// The rulings that this one replaces, by name.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 256), inner(length(max = 253)))]
    pub supersedes: Vec<String>,
    /// False takes this floor off and keeps the record.
    #[serde(default = "bound_by_default")]
    pub bound: bool,
    /// The AzureVMs, in any namespace, to deallocate once the balance less what has been spent is down to this floor.
    /// A freeze deallocates them at once. An empty selector names every VM that the ruling applies to. Absent, the
    /// ruling stops nothing.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stops: Option<LabelSelector>,
    /// The VMs for which the ruling stands, supersedes and stops. Each given part must match. Absent means all.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub applies_to: Option<AppliesTo>,
    /// From this time on, the ruling is as if unbound.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub valid_until: Option<Timestamp>,
    /// True refuses every start that the ruling applies to, whatever the balance. A freeze is no floor.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub freeze: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct AppliesTo {
    /// The VM is in one of these namespaces.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 256), inner(length(max = 253)), extend("x-kubernetes-validations" = [rule("size(self) > 0", SOME)]))]
    pub namespaces: Option<Vec<String>>,
    /// The AzureVM has one of these names.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 256), inner(length(max = 253)), extend("x-kubernetes-validations" = [rule("size(self) > 0", SOME)]))]
    pub names: Option<Vec<String>>,
    /// The AzureVM has all of these labels.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    #[schemars(extend("maxProperties" = 64))]
    pub match_labels: BTreeMap<String, String>,
}

impl AppliesTo {
    fn scope(&self) -> Scope {
        let clean =
            |names: &Option<Vec<String>>| names.iter().flatten().map(|n| n.trim().to_ascii_lowercase()).collect();
        let labels = self.match_labels.iter().map(|(key, value)| (key.trim().to_owned(), value.trim().to_owned()));
        Scope { namespaces: clean(&self.namespaces), names: clean(&self.names), labels: labels.collect() }
    }

    /// A name that no object can have would make a ruling that silently applies to nothing.
    fn check(&self, findings: &mut Findings) {
        if *self == AppliesTo::default() {
            findings
                .add("spec.appliesTo", "give namespaces, names or matchLabels, or leave it out to apply to every VM");
        }
        let is_name = |name: &&String| {
            !name.trim().is_empty() && name.trim().chars().all(|c| c.is_ascii_alphanumeric() || "-.".contains(c))
        };
        for (field, names) in [("namespaces", &self.namespaces), ("names", &self.names)] {
            if let Some(bad) = names.iter().flatten().find(|name| !is_name(name)) {
                let fix = "give each whole name as an item of its own, with no wildcard";
                findings.add(format!("spec.appliesTo.{field}"), format!("{} is not a name; {fix}", quoted(bad)));
            }
        }
    }
}

/// False while a ruling with stops cannot tell whether its floor is reached.
pub const CAN_STOP: &str = "CanStop";

/// Every pass of the reserver lists them all.
const MAX_RULINGS: usize = 2_000;
const SOME: &str = "an empty list could mean none or all; name at least one, or leave the field out";
const SAY_IT: &str = "give the ruling in the words of whoever made it, such as: Keep 500 USD back for production.";

fn bound_by_default() -> bool {
    true
}

/// Where the ruling stands in the register.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct CreditFloorStatus {
    /// The generation that this status answers.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub observed_generation: Option<i64>,
    /// True if the ruling is bound, has not expired, and is not superseded for every VM.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub standing: Option<bool>,
    /// The bound rulings that supersede this one.
    #[serde(default)]
    pub superseded_by: Vec<String>,
    /// Ready; Stalled while this ruling closes the gate by being invalid; CanStop for a standing ruling with stops.
    #[serde(default, skip_serializing_if = "Conditions::is_empty")]
    pub conditions: Conditions,
}

fn requirement(expression: Expression) -> Requirement {
    let (key, values, holds) = match expression {
        Expression::In(key, values) => (key, Some(values), true),
        Expression::NotIn(key, values) => (key, Some(values), false),
        Expression::Equal(key, value) => (key, Some([value].into()), true),
        Expression::NotEqual(key, value) => (key, Some([value].into()), false),
        Expression::Exists(key) => (key, None, true),
        Expression::DoesNotExist(key) => (key, None, false),
    };
    Requirement { key, values, holds }
}

impl CreditFloorSpec {
    pub fn ruling(&self, id: &str) -> Ruling {
        Ruling {
            id: id.to_owned(),
            amount: self.floor_amount().map_err(|why| format!("its amount {why}")),
            currency: amount::currency(&self.currency),
            said: self.said.trim().to_owned(),
            supersedes: self.supersedes.iter().map(|id| id.trim().to_ascii_lowercase()).collect(),
            bound: self.bound,
            scope: self.applies_to.as_ref().map(AppliesTo::scope).unwrap_or_default(),
            valid_until: self.valid_until,
            freeze: self.freeze,
            stops: self
                .selector()
                .and_then(Result::ok)
                .map(|all| scope::Selector(all.into_iter().map(requirement).collect())),
        }
    }

    /// A bound ruling in these words, with nothing else set.
    pub fn saying(said: &str) -> CreditFloorSpec {
        let (amount, currency, supersedes, stops, applies_to, valid_until, freeze) = Default::default();
        let said = said.trim().to_owned();
        CreditFloorSpec { amount, currency, said, supersedes, bound: true, stops, applies_to, valid_until, freeze }
    }

    fn floor_amount(&self) -> Result<Money, String> {
        let missing = || "is missing; give the balance to stay above, such as 500, or set freeze to true".to_owned();
        self.amount.as_ref().ok_or_else(missing)?.parse(Round::Up)
    }

    /// Which VMs the ruling stops, if any, or why that cannot be told.
    pub fn selector(&self) -> Option<Result<Selector, String>> {
        let fix = "use In or NotIn with values, or Exists or DoesNotExist without";
        Some(self.stops.clone()?.try_into().map_err(|fault| format!("{fault}; {fix}")))
    }

    /// Checks a ruling that is being applied, with the same code that later reads the register.
    pub fn validate(&self, id: &str, old: Option<&CreditFloorSpec>, register: &Register, now: Timestamp) -> Findings {
        let mut findings = Findings::default();
        if self.bound {
            findings.check("spec.stops", self.selector().transpose());
        }
        if old.is_none() && register.rulings().count() >= MAX_RULINGS {
            findings
                .add("metadata.name", format!("there may be {MAX_RULINGS} rulings; delete some that no longer stand"));
        }
        let (ruling, old) = (self.ruling(id), old.map(|old| old.ruling(id)));
        let unchanged = |old: &Ruling| *old == Ruling { bound: old.bound, stops: old.stops.clone(), ..ruling.clone() };
        // Unbinding is the way out from under a bad ruling, so it is never refused.
        if old.as_ref().is_some_and(|old| unchanged(old) && (old.bound || !ruling.bound)) {
            return findings;
        }
        self.applies_to.iter().for_each(|applies_to| applies_to.check(&mut findings));
        if ruling.valid_until.is_some_and(|until| until <= now) {
            findings.warnings.push("spec.validUntil has passed, so the ruling is as if unbound".to_owned());
        }
        if !ruling.supersedes.is_empty() && !ruling.scope.is_general() && ruling.scope.namespaces.is_empty() {
            let warning = "any tenant can give a VM this name or these labels; add spec.appliesTo.namespaces";
            findings.warnings.push(warning.to_owned());
        }
        if self.freeze {
            if self.amount.is_some() {
                findings.add("spec.amount", "a freeze takes no amount; leave it out, or leave out freeze for a floor");
            }
        } else if let Some(amount) = findings.check("spec.amount", self.floor_amount()) {
            let reworded = |old: &Ruling| !old.said.split_whitespace().eq(ruling.said.split_whitespace());
            if let Some(Ok(was)) = old.filter(|old| !reworded(old)).map(|old| old.amount)
                && was != amount
            {
                let fix = "Give the new ruling's words in spec.said, or supersede this ruling with a new one";
                findings.add("spec.amount", format!("it changes from {was} to {amount} under unchanged words. {fix}"));
            } else if !words::mention(&ruling.said, amount) {
                findings
                    .warnings
                    .push(format!("the words in spec.said do not contain the amount {amount}; check both"));
            }
        }
        if let Err(fault @ FloorFault::NotUsd { .. }) =
            (Ruling { amount: Ok(Default::default()), ..ruling.clone() }).floor()
            && !self.freeze
        {
            findings.add("spec.currency", fault.to_string());
        }
        for older in ruling.supersedes.iter().filter(|older| *older != id && register.get(older).is_none()).take(8) {
            findings.warnings.push(format!("spec.supersedes names {}, which is not a recorded ruling", quoted(older)));
        }
        let circle = if ruling.supersedes.is_empty() { Vec::new() } else { register.with(ruling).circle() };
        if circle.iter().any(|member| member == id) {
            findings.add("spec.supersedes", FloorFault::Circle(circle).to_string());
        }
        findings
    }
}
