//! The undo timer: two units and a copy of this program, which are on the host only during an update.
//!
//! They need neither the kubelet nor the network, and start before anything that a config can make hang.

use std::fs::File;

use anyhow::Context;

use super::{Host, STATE_DIRECTORY};
use crate::disk::path::{self, Last};
use crate::disk::{Kind, Object, sha256};
use crate::layout::{UNIT_DIRECTORY, has_selinux};
use crate::system::{Systemd, program};

const TIMER: &str = "machine-config-daemon-undo.timer";
const SERVICE: &str = "machine-config-daemon-undo.service";
const WANTS: &str = "sysinit.target.wants/machine-config-daemon-undo.timer";
const PROGRAM: &str = "machine-config-daemon";

pub(super) fn owns(path: &str) -> bool {
    [TIMER, SERVICE].contains(&path::split(path).1)
}

/// Copies this program to the host, and makes sure that it runs there.
pub(super) fn stage(host: &Host) -> anyhow::Result<()> {
    let (root, path) = (&host.root, host.path(PROGRAM));
    let mut copy = Object::new(Kind::File {
        mode: 0o700,
        sha256: sha256(File::open(program::OURSELVES)?, std::io::sink())?,
    });
    if has_selinux(root) {
        // systemd may not run what has the label of /var/lib.
        copy.set_label("system_u:object_r:bin_t:s0");
    }
    if !root.holds(&path, Some(&copy))? {
        root.put(&path, &copy, |file| {
            std::io::copy(&mut File::open(program::OURSELVES)?, file).map(drop)
        })?;
    }
    let ran = program::run(root, &[&path, "--version"]);
    ran.map(drop)
        .context("the undo timer could not run the daemon's copy; use a static build, and mount /var without noexec")
}

/// Installs the timer for this boot and later ones. If it already runs, it keeps its time.
pub(super) fn start(host: &Host, seconds: u64) -> anyhow::Result<()> {
    let head = "[Unit]\nDescription=Undo a MachineConfig update that cut this host off\nDefaultDependencies=no\n\
                IgnoreOnIsolate=yes\nConflicts=shutdown.target\nBefore=shutdown.target\n";
    let service = format!(
        "{head}RequiresMountsFor={STATE_DIRECTORY}\n\n[Service]\nExecStart={STATE_DIRECTORY}/{PROGRAM} undo\n\
         Restart=on-failure\nRestartSec=30\n"
    );
    host.root
        .write(&unit_path(host, SERVICE)?, 0o644, service.as_bytes())?;
    let timer = format!("{head}\n[Timer]\nOnActiveSec={seconds}\nAccuracySec=1\n");
    host.root
        .write(&unit_path(host, TIMER)?, 0o644, timer.as_bytes())?;
    host.root.put(
        &unit_path(host, WANTS)?,
        &Object::symlink(&format!("../{TIMER}")),
        |_| Ok(()),
    )?;
    let systemd = Systemd::connect(&host.root)?;
    systemd.reload_units()?;
    systemd.start(TIMER)
}

/// Gives the actions the whole time, however long the writes took.
pub(super) fn restart(host: &Host) -> anyhow::Result<()> {
    let systemd = Systemd::connect(&host.root)?;
    systemd.restart(TIMER)?;
    // If it has fired meanwhile, it is waiting for our lock.
    systemd.stop(SERVICE)
}

pub(super) fn remove(host: &Host) -> anyhow::Result<()> {
    if host.root.exists(&path::join(UNIT_DIRECTORY, SERVICE)) {
        // Without a journal it would do no harm, so a systemd that does not answer is no reason to fail.
        let systemd = Systemd::connect(&host.root).ok();
        let _ = systemd.as_ref().map(|systemd| systemd.stop(TIMER));
        [WANTS, TIMER, SERVICE]
            .into_iter()
            .try_for_each(|name| host.root.remove(&unit_path(host, name)?))?;
        let _ = systemd.as_ref().map(Systemd::reload_units);
    }
    host.root.remove(&host.path(PROGRAM))
}

fn unit_path(host: &Host, name: &str) -> anyhow::Result<String> {
    host.root
        .canonical(&path::join(UNIT_DIRECTORY, name), Last::Keep)
}
