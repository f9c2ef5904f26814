//! Builds the snapshot from the cluster: from watches in the operator, and from lists in the CLI.

mod assemble;
pub mod calls;
pub mod listing;
pub mod price_book;
mod read;
pub mod size_list;
mod watched;

pub use assemble::{governing, register, register_after};
pub use read::{ClusterRead, Listings};
pub use watched::View;
