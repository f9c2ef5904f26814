//! An AzureVM as the leader keeps it. Parsed, it takes over 4 KiB, and most of a fleet is at rest.

use arcstr::ArcStr;
use jiff::Timestamp;

use crate::api::billing::OperatorStatus;
use crate::api::vm::{AzureVm, AzureVmStatus, Run};
use crate::controller::compressed::{Compressed, Compressor};
use crate::ledger::LedgerClient;
use crate::lifecycle::address::Address;

/// With what the loops over every VM need of it, so that they unpack none.
pub struct Packed {
    whole: Compressed<AzureVm>,
    pub uid: Box<str>,
    /// Absent unless the VM may be in Azure.
    pub place: Option<Place>,
    /// Those in its status, of both kinds.
    pub runs: Box<[RunMark]>,
    pub last_run: Option<RunMark>,
}

#[derive(Clone)]
pub struct Place {
    /// Absent for the default.
    pub placement: Option<Box<str>>,
    /// In lower case.
    pub arm_id: ArcStr,
}

pub struct RunMark {
    pub id: ArcStr,
    /// When its compute ended, or began to.
    pub end: Option<Timestamp>,
}

impl Packed {
    pub(super) fn of(
        vm: &AzureVm,
        compressor: &Compressor,
        ledger: &LedgerClient,
        operator: &OperatorStatus,
    ) -> Packed {
        let none = AzureVmStatus::default();
        let status = vm.status.as_ref().unwrap_or(&none);
        let mark = |run: &Run| RunMark { id: ledger.share(&run.id), end: run.end_time.or(run.stop_time) };
        let upkeep = status.upkeep.iter().map(|run| RunMark { id: ledger.share(&run.id), end: None });
        let place = status.may_be_in_azure().then(|| Place::of(&Address::of(vm, status, operator, |_| None)));
        Packed {
            whole: compressor.compress(vm, status.private_ip.is_some()),
            uid: vm.metadata.uid.as_deref().unwrap_or_default().into(),
            place: place.map(|place| Place { arm_id: ledger.share(&place.arm_id), ..place }),
            runs: status.runs.iter().map(mark).chain(upkeep).collect(),
            last_run: status.last_run.as_ref().map(mark),
        }
    }

    pub fn unpack(&self) -> Option<AzureVm> {
        self.whole.expand()
    }

    pub fn claims(&self, run: &str) -> bool {
        self.runs.iter().any(|own| *own.id == *run)
    }
}

impl Place {
    pub fn of(address: &Address) -> Place {
        Place { placement: address.pin.name.as_deref().map(Box::from), arm_id: address.arm_id().into() }
    }
}
