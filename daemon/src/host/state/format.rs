//! The formats of `state.json`.
//!
//! - In format 1, the only steps of a journal are its `passwords`.
//! - Format 2 has `steps` of every kind, the stages `activating` and `checking`, and what NodeConfigs
//!   have installed.
//! - Format 3 has packages, and the stages `installing`, `installed` and `planning`.
//!
//! A state is written in the oldest format that can hold it. An earlier daemon can then take the host
//! back, and its undo timer can still undo an update that it began.

use std::collections::BTreeMap;

use anyhow::{anyhow, ensure};
use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::State;
use crate::items::{Item, Password, Step};

const NEWEST_FORMAT: u32 = 3;

/// One entry of a journal's `passwords` in format 1.
#[derive(Serialize, Deserialize)]
struct PasswordChange {
    before: String,
    after: String,
}

impl State {
    pub(in crate::host) fn parse(json: &str) -> anyhow::Result<Self> {
        #[derive(Deserialize)]
        struct Header {
            format: u32,
            journal: Option<IgnoredAny>,
        }

        let Header { format, journal } = serde_json::from_str(json).map_err(redact_parse_error)?;
        ensure!(
            (1..=NEWEST_FORMAT).contains(&format),
            "it has format {format}, and this daemon reads up to format {NEWEST_FORMAT}; run the \
             release that wrote it, or a later one"
        );
        let mut state: Self = serde_json::from_str(json).map_err(redact_parse_error)?;
        if format == 1 && journal.is_some() {
            state.migrate_passwords(json).map_err(redact_parse_error)?;
        }
        Ok(state)
    }

    pub(in crate::host) fn to_json(&self) -> anyhow::Result<Vec<u8>> {
        let mut stored = serde_json::to_value(self)?;
        if self.has_packages() {
            stored["format"] = json!(3);
        } else if self.has_node_config() {
            stored["format"] = json!(2);
        } else {
            self.write_as_format_1(&mut stored);
        }
        Ok(serde_json::to_vec_pretty(&stored)?)
    }

    fn migrate_passwords(&mut self, json: &str) -> serde_json::Result<()> {
        #[derive(Deserialize)]
        struct OldState {
            journal: OldJournal,
        }
        #[derive(Deserialize)]
        struct OldJournal {
            passwords: BTreeMap<String, PasswordChange>,
        }

        let old: OldState = serde_json::from_str(json)?;
        if let Some(journal) = &mut self.journal {
            for (user, change) in old.journal.passwords {
                let password = |hash| {
                    Item::Password(Password {
                        user: user.clone(),
                        hash,
                    })
                };
                journal.steps.push(Step {
                    before: password(change.before),
                    after: password(change.after),
                });
            }
        }
        Ok(())
    }

    fn has_packages(&self) -> bool {
        let has_any_in_journal = self.journal.as_ref().is_some_and(|journal| {
            journal.installation.is_some() || !journal.new_config.packages().is_empty()
        });
        has_any_in_journal || !self.current.packages().is_empty()
    }

    fn has_node_config(&self) -> bool {
        let journal = self.journal.as_ref();
        self.current.node_config.is_some()
            || journal.is_some_and(|journal| journal.new_config.node_config.is_some())
    }

    /// Without a NodeConfig, all steps are those of passwords.
    fn write_as_format_1(&self, stored: &mut Value) {
        stored["format"] = json!(1);
        let (Some(journal), Value::Object(stored_journal)) =
            (&self.journal, &mut stored["journal"])
        else {
            return;
        };
        let mut passwords = BTreeMap::new();
        for step in &journal.steps {
            if let (Item::Password(before), Item::Password(after)) = (&step.before, &step.after) {
                let change = PasswordChange {
                    before: before.hash.clone(),
                    after: after.hash.clone(),
                };
                passwords.insert(&after.user, change);
            }
        }
        stored_journal.remove("steps");
        stored_journal.insert("passwords".to_owned(), json!(passwords));
    }
}

/// Keeps only the line number, because the parser's own message could quote a password hash.
fn redact_parse_error(error: serde_json::Error) -> anyhow::Error {
    anyhow!(
        "it is damaged at line {}; restore it from a backup of this host",
        error.line()
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    /// This fixture must never change, because hosts have files like it.
    const FORMAT_1: &str = include_str!("../../../tests/fixtures/state-format-1.json");

    #[track_caller]
    fn assert_survives_a_round_trip(stored: &str) {
        let parsed = State::parse(stored).unwrap();
        let expected: Value = serde_json::from_str(stored).unwrap();
        let written: Value = serde_json::from_slice(&parsed.to_json().unwrap()).unwrap();
        assert_eq!(written, expected);
    }

    #[test]
    fn format_1_opens_whole() {
        assert_survives_a_round_trip(FORMAT_1);
    }

    #[test]
    fn the_optional_fields_keep_their_stored_form() {
        let mut stored: Value = serde_json::from_str(FORMAT_1).unwrap();
        stored["history"] = json!([{
            "ended": "2026-01-02T03:04:05Z",
            "from": "a",
            "to": "b",
            "actions": ["reboot"],
            "failure": "it failed",
        }]);
        stored["journal"]["sparedPaths"] = json!(["/etc/a"]);
        stored["journal"]["staleCheckpoints"] = json!(["/var/lib/kubelet/cpu_manager_state"]);
        stored["journal"]["checks"] = json!({
            "mustNotFail": ["a.service"],
            "failingBefore": ["b.service"],
            "mustRun": ["kubelet.service"],
            "kubeletConfigDir": "/etc/kubernetes/kubelet.conf.d",
            "kubeletDropins": ["/etc/kubernetes/kubelet.conf.d/50-a.conf"],
        });

        assert_survives_a_round_trip(&stored.to_string());
    }

    #[test]
    fn the_values_that_the_fixture_lacks_keep_their_stored_form() {
        let cases = [
            ("/journal/stage", json!("writing")),
            ("/journal/stage", json!({"rebooting": {"from": "dd"}})),
            ("/journal/stage", json!("confirming")),
            ("/journal/effect", json!("nothing")),
            ("/journal/effect", json!("reboot")),
            ("/journal/forced", json!(true)),
            ("/journal/redone", json!(true)),
            ("/journal/os/backward", json!({"run": ["update-grub"]})),
            ("/journal/os/backward", json!({"bootc": "cc.0"})),
        ];
        for (pointer, value) in cases {
            let mut stored: Value = serde_json::from_str(FORMAT_1).unwrap();
            *stored.pointer_mut(pointer).unwrap() = value;

            assert_survives_a_round_trip(&stored.to_string());
        }
    }

    /// This fixture must never change either. It has an item of every kind.
    const FORMAT_2: &str = include_str!("../../../tests/fixtures/state-format-2.json");

    #[test]
    fn format_2_opens_whole() {
        assert_survives_a_round_trip(FORMAT_2);
        assert_survives_a_round_trip(&FORMAT_2.replace(r#""checking""#, r#""activating""#));
    }

    /// This fixture must never change either. It has packages, tasks and hooks.
    const FORMAT_3: &str = include_str!("../../../tests/fixtures/state-format-3.json");

    #[test]
    fn format_3_opens_whole() {
        for stage in [r#""installing""#, r#""installed""#, r#""planning""#] {
            assert_survives_a_round_trip(&FORMAT_3.replace(r#""installing""#, stage));
        }
    }

    #[test]
    fn the_passwords_of_format_1_become_steps_once_a_node_config_arrives() {
        let mut state = State::parse(FORMAT_1).unwrap();
        state.current.node_config = Some(Default::default());

        let written: Value = serde_json::from_slice(&state.to_json().unwrap()).unwrap();
        let mut expected: Value = serde_json::from_str(FORMAT_1).unwrap();
        expected["format"] = json!(2);
        expected["current"]["nodeConfig"] = written["current"]["nodeConfig"].clone();
        expected["journal"]
            .as_object_mut()
            .unwrap()
            .remove("passwords");
        expected["journal"]["steps"] = json!([{
            "before": {"password": {"user": "core", "hash": "$6$a"}},
            "after": {"password": {"user": "core", "hash": "*"}},
        }]);
        assert_eq!(written, expected);
    }
}
