//! A dump of a small cluster, which a test can edit before it runs the CLI on it.

use mco_crds::MachineConfigPool;
use serde_json::{Map, Value, json};

use crate::support::{Folder, Output, machine_config, object};

pub(super) const CURRENT_CONFIG: &str = "machineconfiguration.openshift.io/currentConfig";
pub(super) const DESIRED_CONFIG: &str = "machineconfiguration.openshift.io/desiredConfig";
const RELEASE_VERSION: &str = "machineconfiguration.openshift.io/release-image-version";
const STATE: &str = "machineconfiguration.openshift.io/state";

/// Whose operator the cluster runs. The CLI tells them apart by an annotation on the pools.
#[derive(Clone, Copy, PartialEq)]
enum Operator {
    Ours,
    OpenShift,
}

/// A cluster of three control-plane nodes and five workers, which all run their pool's target.
///
/// Both pools have `maxUnavailable: 2`.
pub(super) struct Dump {
    pub(super) folder: Folder,
    pub(super) objects: Vec<Value>,
}

impl Dump {
    /// A cluster under our operator, in which `configs` are rolled out.
    pub(super) fn new(configs: &[Value]) -> Self {
        Self::build(configs, Operator::Ours)
    }

    /// A cluster that runs this release of OpenShift, and in which `configs` are rolled out.
    pub(super) fn of_openshift(version: &str, configs: &[Value]) -> Self {
        let mut dump = Self::build(configs, Operator::OpenShift);
        let mut config = object("ControllerConfig", "machine-config-controller", json!({}));
        config["metadata"]["annotations"] = json!({RELEASE_VERSION: format!("{version}.3")});
        dump.objects.push(config);
        dump
    }

    fn build(configs: &[Value], operator: Operator) -> Self {
        let mut objects = vec![
            machine_config("00-master", "master", json!({})),
            machine_config("00-worker", "worker", json!({})),
        ];
        objects.extend_from_slice(configs);
        let folder = Folder::new();
        folder.save_list("sources.json", &objects);

        let mut dump = Self { folder, objects };
        let [master, worker] = MachineConfigPool::built_in();
        dump.add_pool(master, 3, operator);
        dump.add_pool(worker, 5, operator);
        dump
    }

    /// Adds a pool, its nodes, and the config that `sources.json` renders to for that pool.
    fn add_pool(&mut self, pool: MachineConfigPool, node_count: usize, operator: Operator) {
        let name = pool.metadata.name.clone().unwrap();
        let render = format!("render -p {name} -f sources.json -o json");
        let rendered = self.folder.mco(&render).assert_exit(0).json();
        let target = rendered["metadata"]["name"].as_str().unwrap();

        let mut pool = json!(pool);
        pool["spec"]["configuration"] = json!({"name": target});
        pool["spec"]["maxUnavailable"] = json!(2);
        if operator == Operator::Ours {
            let rendered_from = json!({"config": target, "controllerConfig": {}}).to_string();
            pool["metadata"]["annotations"] = json!({"mco-rs.dev/rendered-from": rendered_from});
        }

        for index in 0..node_count {
            self.objects.push(updated_node(&name, index, target));
        }
        self.objects.push(pool);
        self.objects.push(rendered);
    }

    /// Returns the first object with this name, whatever its kind.
    pub(super) fn object_mut(&mut self, name: &str) -> &mut Value {
        self.objects
            .iter_mut()
            .find(|object| object["metadata"]["name"] == name)
            .unwrap()
    }

    /// Runs the CLI with these arguments and `--dump`.
    pub(super) fn mco(&self, arguments: &str) -> Output {
        self.folder.save_list("dump.json", &self.objects);
        self.folder.mco(&format!("{arguments} --dump dump.json"))
    }

    /// Plans what applying these objects would do. The CLI reads them from `new.json`.
    pub(super) fn plan(&self, objects: &[Value]) -> Output {
        self.folder.save_list("new.json", objects);
        self.mco("plan -f new.json")
    }

    pub(super) fn plan_with_flags(&self, objects: &[Value], flags: &str) -> Output {
        self.folder.save_list("new.json", objects);
        self.mco(&format!("plan -f new.json {flags}"))
    }

    /// Plans objects that change the workers, and returns that pool's part of the plan.
    #[track_caller]
    pub(super) fn plan_of_workers(&self, objects: &[Value]) -> Value {
        let plan = self
            .plan_with_flags(objects, "-o json")
            .assert_exit(1)
            .json();
        let mut pools = plan["pools"].as_array().unwrap().iter();
        pools.find(|pool| pool["name"] == "worker").unwrap().clone()
    }

    /// Plans these objects, and returns a JSON object that maps each node's name to its wave.
    pub(super) fn planned_waves(&self, objects: &[Value]) -> Value {
        let plan = self.plan_with_flags(objects, "-o json").json();

        let mut waves = Map::new();
        for pool in plan["pools"].as_array().unwrap() {
            for node in pool["nodes"].as_array().unwrap() {
                let name = node["name"].as_str().unwrap();
                waves.insert(name.to_owned(), node["wave"].clone());
            }
        }
        Value::Object(waves)
    }
}

fn updated_node(pool: &str, index: usize, config: &str) -> Value {
    let role_label = match pool {
        "master" => "node-role.kubernetes.io/control-plane",
        _ => "node-role.kubernetes.io/worker",
    };
    json!({
        "apiVersion": "v1",
        "kind": "Node",
        "metadata": {
            "name": format!("{pool}-{index}"),
            "labels": {role_label: ""},
            "annotations": {STATE: "Done", CURRENT_CONFIG: config, DESIRED_CONFIG: config},
        },
    })
}
