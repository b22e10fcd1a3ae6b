//! Checks each write against the safety invariants, which the fault runs check too.

use mco_tests::invariants::{self, Violation};
use serde_json::json;

use crate::json::{Json, values};
use crate::memo::Memo;
use crate::objects::Objects;

thread_local! {
    static CHECK: Memo<Change, Option<Violation>> = Memo::new(check);
    static REDUCE_POOL: Memo<Json, Json> = Memo::new(reduce_pool);
}

/// One object before and after a write, and the whole cluster after that write.
#[derive(PartialEq, Eq, Hash)]
struct Change {
    before: Json,
    after: Json,
    cluster: Vec<Json>,
}

/// Returns the first invariant that the change of one object breaks. `objects` has the change.
pub(crate) fn find_violation(before: Json, after: Json, objects: &Objects) -> Option<Violation> {
    let mut cluster = Vec::new();
    for (key, &object) in objects.iter() {
        if key.kind == "MachineConfigPool" {
            cluster.push(REDUCE_POOL.with(|memo| memo.call(object)));
        } else {
            cluster.push(object);
        }
    }

    let change = Change {
        before,
        after,
        cluster,
    };
    CHECK.with(|memo| memo.call(change))
}

fn check(change: &Change) -> Option<Violation> {
    let cluster = values(&change.cluster);
    invariants::find_violation(change.before.value(), change.after.value(), &cluster)
}

/// Keeps only the fields of a pool that the invariants read.
///
/// Clusters that differ only in a pool's status can then share one cached result.
fn reduce_pool(pool: &Json) -> Json {
    let pool = pool.value();
    Json::intern(json!({
        "kind": pool["kind"],
        "metadata": {"name": pool["metadata"]["name"]},
        "spec": {"maxUnavailable": pool["spec"]["maxUnavailable"]},
    }))
}
