//! What a decision is made from. The controller and the CLI fill in these types.

mod cluster;
mod duties;
mod gate_reading;
mod render_outcome;
mod settle;

pub(crate) use self::cluster::DEFAULT_NODE_TIMEOUT;
pub use self::cluster::{Cluster, ControllerKind, Pool, RenderedConfigs, UpdateTaint};
pub use self::gate_reading::{HealthGateQuery, HealthGateReading};
pub use self::render_outcome::RenderOutcome;
pub use self::settle::{PoolObservation, SettleState, SettleTimers};
