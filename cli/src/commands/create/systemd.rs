//! Builds the `systemd` section of an Ignition config: its units and their drop-ins.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::ensure;
use serde::Serialize;

use super::args::{Args, Assignment};
use super::local::{file_name, read_text};

#[derive(Serialize)]
pub(super) struct Systemd {
    units: Vec<Unit>,
}

#[derive(Default, Serialize)]
struct Unit {
    name: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    contents: Option<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    dropins: Vec<Dropin>,
    #[serde(skip_serializing_if = "Option::is_none")]
    enabled: Option<bool>,
    #[serde(skip_serializing_if = "Option::is_none")]
    mask: Option<bool>,
}

#[derive(Serialize)]
struct Dropin {
    name: String,
    contents: String,
}

impl Systemd {
    pub(super) fn from_args(args: &Args) -> anyhow::Result<Self> {
        let mut builder = SystemdBuilder::default();
        for local_path in &args.unit {
            builder.add_unit_file(local_path)?;
        }
        for Assignment { key, value } in &args.dropin {
            builder.add_dropin(key, Path::new(value))?;
        }

        for name in &args.enable {
            ensure!(
                !args.disable.contains(name),
                "{name:?} is under both --enable and --disable; keep one"
            );
            builder.unit(name).enabled = Some(true);
        }
        for name in &args.disable {
            builder.unit(name).enabled = Some(false);
        }
        for name in &args.mask {
            builder.unit(name).mask = Some(true);
        }

        Ok(Self {
            units: builder.units.into_values().collect(),
        })
    }

    pub(super) fn is_empty(&self) -> bool {
        self.units.is_empty()
    }
}

#[derive(Default)]
struct SystemdBuilder {
    /// The units by name. Several flags can add to one unit.
    units: BTreeMap<String, Unit>,
}

impl SystemdBuilder {
    fn add_unit_file(&mut self, local_path: &Path) -> anyhow::Result<()> {
        let name = file_name(local_path)?;
        let contents = read_text(local_path)?;
        let unit = self.unit(name);

        // A template, such as getty@.service, is enabled through its instances.
        let is_template = name.contains("@.");
        if mco_render::is_installable(&contents) && !is_template {
            unit.enabled = Some(true);
        }
        unit.contents = Some(contents);
        Ok(())
    }

    fn add_dropin(&mut self, unit_name: &str, local_path: &Path) -> anyhow::Result<()> {
        let dropin = Dropin {
            name: file_name(local_path)?.to_owned(),
            contents: read_text(local_path)?,
        };
        self.unit(unit_name).dropins.push(dropin);
        Ok(())
    }

    /// The unit of this name, which is added if it is new.
    fn unit(&mut self, name: &str) -> &mut Unit {
        self.units.entry(name.to_owned()).or_insert(Unit {
            name: name.to_owned(),
            ..Unit::default()
        })
    }
}
