//! One state of a small cluster, and every step that can follow it.

use std::collections::BTreeSet;

use machine_config_controller::model::View;
use machine_config_daemon::model as daemon;
use machine_config_operator::model as operator;
use mco_tests::invariants;
use serde_json::{Value, json};

use crate::objects::{Json, Key, Objects, Write, values};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Program {
    Operator,
    Controller,
}

/// One program's cache of one kind, which has stopped following the API server.
#[derive(Clone, PartialEq, Eq, Hash)]
struct Stale {
    of: (Program, &'static str),
    objects: Objects,
    /// A write that is decided from one of these is refused.
    changed: BTreeSet<Key>,
    /// The controller's writes to nodes meanwhile.
    pending: Vec<Write>,
}

/// The jobs beside the ClusterVersion's loop.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
struct Jobs {
    asked_by: Vec<Json>,
    have_retrieved: bool,
    have_applied: bool,
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) struct World {
    pub(crate) objects: Objects,
    /// The operator's version, or else its `--release-image` if there is a ClusterVersion.
    pub(crate) operator: &'static str,
    pub(crate) controller: &'static str,
    synced: Json,
    jobs: Jobs,
    verdicts: Json,
    stale: Option<Stale>,
    /// For each node: the config that its host has, and the one that it has undone.
    hosts: Vec<(Key, Json, Json)>,
    pub(crate) broken: Option<String>,
}

pub(crate) type Step = (&'static str, Option<Write>, World);

impl World {
    pub(crate) fn new(version: &'static str, objects: Vec<Write>) -> Self {
        let (none, null) = (Json::of("none".into()), Json::null());
        Self {
            hosts: objects
                .iter()
                .filter(|it| it.key.0 == "Node")
                .map(|it| (it.key, none, null))
                .collect(),
            objects: objects
                .into_iter()
                .map(|write| (write.key, write.onto(null)))
                .collect(),
            operator: version,
            controller: version,
            synced: null,
            jobs: Jobs::default(),
            verdicts: null,
            stale: None,
            broken: None,
        }
    }

    pub(crate) fn restart(&mut self, program: Program) {
        match program {
            Program::Operator => (self.synced, self.jobs) = (Json::null(), Jobs::default()),
            Program::Controller => self.verdicts = Json::null(),
        }
        self.stale.take_if(|stale| stale.of.0 == program);
    }

    /// One cache is stale at a time.
    pub(crate) fn with_stale(&self, of: (Program, &'static str)) -> Option<Self> {
        let objects = self
            .objects
            .iter()
            .filter(|(key, _)| key.0 == of.1)
            .map(|(key, object)| (*key, *object))
            .collect();
        self.stale.is_none().then(|| Self {
            stale: Some(Stale {
                of,
                objects,
                changed: BTreeSet::new(),
                pending: Vec::new(),
            }),
            ..self.clone()
        })
    }

    /// Writes with no precondition, and checks the invariants.
    pub(crate) fn write(&mut self, write: Write) {
        let before = self.objects.remove(&write.key).unwrap_or(Json::null());
        let after = write.onto(before);
        self.objects
            .extend((after != Json::null()).then_some((write.key, after)));
        if before != after {
            self.stale
                .iter_mut()
                .filter(|stale| stale.of.1 == write.key.0)
                .for_each(|stale| _ = stale.changed.insert(write.key));
            // The invariants read no pool's status, so that is left out of what is remembered.
            let cluster: Vec<_> = self
                .objects
                .iter()
                .map(|(key, object)| {
                    if key.0 == "MachineConfigPool" {
                        spec_of(*object)
                    } else {
                        *object
                    }
                })
                .collect();
            self.broken = remembered!((before, after, cluster.clone()): (Json, Json, Vec<Json>) => Option<String>, {
                invariants::check(before.get(), after.get(), &values(&cluster)).err()
            });
        }
    }

    fn view(&self, program: Program, kinds: &[&str]) -> Vec<Json> {
        let stale = self.stale.as_ref().filter(|stale| stale.of.0 == program);
        let live = self
            .objects
            .iter()
            .filter(|(key, _)| stale.is_none_or(|stale| stale.of.1 != key.0));
        let all = live.chain(stale.iter().flat_map(|stale| &stale.objects));
        all.filter(|(key, _)| kinds.contains(&key.0))
            .map(|(_, object)| *object)
            .collect()
    }

    /// After a write that names the version in the program's cache.
    fn after(&self, program: Program, write: Write) -> Self {
        let mut next = self.clone();
        if !self
            .stale
            .as_ref()
            .is_some_and(|stale| stale.of.0 == program && stale.changed.contains(&write.key))
        {
            next.write(write);
        }
        next
    }

    /// What the programs can do next, and a stale cache's catching up.
    pub(crate) fn steps(&self) -> Vec<Step> {
        let mut steps = match self.objects.contains_key(&("ClusterVersion", "version")) {
            true => self.upgrade_steps(),
            false => [
                self.operator_steps(),
                self.controller_steps(),
                self.daemon_steps(),
            ]
            .concat(),
        };
        steps.push((
            "the cache catches up",
            None,
            Self {
                stale: None,
                ..self.clone()
            },
        ));
        steps.retain(|(.., next)| next != self);
        steps
    }

    fn operator_steps(&self) -> Vec<Step> {
        let (version, configs) = (
            self.operator,
            self.view(Program::Operator, &["ControllerConfig"]),
        );
        let outcome = remembered!((version, configs.clone()): (&'static str, Vec<Json>) => Result<Json, Write>, {
            let write = |config| Write::new("ControllerConfig", "machine-config-controller", config);
            operator::sync(version, &values(&configs)).map(Json::of).map_err(write)
        });
        let sync = match outcome {
            Ok(synced) => (
                "operator: sync",
                None,
                Self {
                    synced,
                    ..self.clone()
                },
            ),
            Err(write) => (
                "operator: sync",
                Some(write),
                Self {
                    synced: Json::null(),
                    ..self.after(Program::Operator, write)
                },
            ),
        };
        let (synced, view) = (
            self.synced,
            self.view(Program::Operator, &["MachineConfigPool", "ClusterOperator"]),
        );
        let report = remembered!((version, view.clone(), synced): (&'static str, Vec<Json>, Json) => Write, {
            // The rest of the status is only words, and would multiply the states.
            let versions = operator::report(version, &values(&view), synced.get())["versions"].take();
            Write::new("ClusterOperator", "machine-config", json!({"status": {"versions": versions}}))
        });
        vec![
            sync,
            (
                "operator: report",
                Some(report),
                self.after(Program::Operator, report),
            ),
        ]
    }

    fn controller_steps(&self) -> Vec<Step> {
        let kinds = [
            "ControllerConfig",
            "MachineConfig",
            "MachineConfigPool",
            "RolloutPolicy",
            "Node",
        ];
        let pending = self
            .stale
            .as_ref()
            .map(|stale| stale.pending.clone())
            .unwrap_or_default();
        let (version, view, verdicts) = (
            self.controller,
            self.view(Program::Controller, &kinds),
            self.verdicts,
        );
        type Seen = (&'static str, Vec<Json>, Json, Vec<Write>);
        let (loops, new_verdicts) = remembered!((version, view.clone(), verdicts, pending.clone()): Seen => ([Vec<Write>; 4], Json), {
            let pending: Vec<_> = pending.iter().map(|write| (write.key.1, write.patch.get())).collect();
            let view = View::new(version, &values(&view), verdicts.get(), &pending);
            let (configs, new_verdicts) = view.configs();
            let writes = |all: Vec<(_, String, _)>| all.into_iter().map(|(kind, name, patch)| Write::new(kind, &name, patch)).collect();
            ([configs, view.rollout(), view.drain(), view.status()].map(writes), new_verdicts.map_or(verdicts, Json::of))
        });

        let mut steps = vec![(
            "controller: verdicts",
            None,
            Self {
                verdicts: new_verdicts,
                ..self.clone()
            },
        )];
        for (name, writes) in [
            "controller: configs",
            "controller: rollout",
            "controller: drain",
            "controller: status",
        ]
        .into_iter()
        .zip(loops)
        {
            // The verdicts are published before the pass's writes.
            for write in writes
                .into_iter()
                .filter(|_| name != "controller: configs" || verdicts == new_verdicts)
            {
                let mut next = self.after(Program::Controller, write);
                let stale = next
                    .stale
                    .iter_mut()
                    .filter(|stale| stale.of == (Program::Controller, "Node"));
                stale
                    .filter(|_| name == "controller: rollout" && write.key.0 == "Node")
                    .for_each(|stale| stale.pending.push(write));
                steps.push((name, Some(write), next));
            }
        }
        steps
    }

    fn daemon_steps(&self) -> Vec<Step> {
        let step = |(index, &(key, current, failed)): (usize, &(Key, Json, Json))| {
            let node = self.objects[&key];
            let decided = remembered!((node, current, failed): (Json, Json, Json) => Option<Result<Write, Json>>, {
                daemon::next(node.get(), current.get().as_str().unwrap(), failed.get().as_str()).map(|next| match next {
                    daemon::Move::Annotate(patch) => Ok(Write::new(key.0, key.1, patch)),
                    daemon::Move::Update(config) => Err(Json::of(config.into())),
                })
            })?;
            let mut next = self.clone();
            match decided {
                Ok(write) => next.write(write),
                Err(config) => {
                    let object = self
                        .objects
                        .get(&("MachineConfig", config.get().as_str()?))?;
                    next.hosts[index] = if invariants::is_bad(object.get()) {
                        (key, current, config)
                    } else {
                        (key, config, Json::null())
                    };
                }
            }
            Some(("daemon", decided.ok(), next))
        };
        self.hosts.iter().enumerate().filter_map(step).collect()
    }

    fn upgrade_steps(&self) -> Vec<Step> {
        let (first, view, jobs) = (
            self.operator,
            self.view(Program::Operator, &["ClusterVersion", "ClusterOperator"]),
            &self.jobs,
        );
        let write = remembered!((first, view.clone(), jobs.clone()): (&'static str, Vec<Json>, Jobs) => Write, {
            let status = operator::upgrade(first, &values(&view), &values(&jobs.asked_by), jobs.have_retrieved, jobs.have_applied);
            Write::new("ClusterVersion", "version", json!({"status": status}))
        });
        let with = |jobs| Self {
            jobs,
            ..self.clone()
        };
        vec![
            (
                "operator: upgrade",
                Some(write),
                self.after(Program::Operator, write),
            ),
            (
                "operator: steer the jobs",
                None,
                with(Jobs {
                    asked_by: view,
                    ..jobs.clone()
                }),
            ),
            (
                "a release is retrieved",
                None,
                with(Jobs {
                    have_retrieved: true,
                    ..jobs.clone()
                }),
            ),
            (
                "a release is applied",
                None,
                with(Jobs {
                    have_applied: true,
                    ..jobs.clone()
                }),
            ),
        ]
    }

    pub(crate) fn all(&self, kind: &str) -> impl Iterator<Item = &'static Value> {
        self.objects
            .iter()
            .filter(move |(key, _)| key.0 == kind)
            .map(|(_, object)| object.get())
    }
}

fn spec_of(object: Json) -> Json {
    remembered!(object: Json => Json, {
        let whole = object.get();
        Json::of(json!({"kind": whole["kind"], "metadata": {"name": whole["metadata"]["name"]}, "spec": {"maxUnavailable": whole["spec"]["maxUnavailable"]}}))
    })
}
