//! The one durable record of each pool, and where it is stored.
//!
//! The record is an annotation on its pool, so one patch stores it together with the target. Other
//! tools replace pools and apply old exports of them, so the controller also keeps a backup.
//! Whichever copy has the higher serial number is the record.

mod annotations;
mod load;
mod migrate;
mod pace;
mod patch_round;
mod pool_record;
mod request;
mod rollout;
mod stored_pool;

pub use self::annotations::PoolAnnotations;
pub use self::load::LoadedRecord;
pub(crate) use self::pace::Pace;
pub use self::patch_round::{PatchRound, Prover};
pub use self::pool_record::{HistoryEntry, Record, RejectedBy, Rejection};
pub use self::request::Request;
pub use self::rollout::{Cause, Phase, Rollout, Setback};
pub use self::stored_pool::{ExistingConfig, StoredPool};
