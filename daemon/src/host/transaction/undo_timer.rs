//! The undo timer, which undoes an update that has cut the node off from the cluster.
//!
//! The timer consists of two systemd units and a copy of the daemon's executable, which are on the
//! host only during an update. They need neither the kubelet nor the network, and they start
//! before anything that a config could make hang.
//!
//! The timer counts from the start of systemd. A timer that counts from its own start begins anew
//! at each `systemctl daemon-reload`, so it might never fire. For the boot in which the update
//! begins, a drop-in in `/run` adds the time that had already passed.

use std::fs::File;
use std::io;
use std::time::Duration;

use anyhow::Context;
use mco_crds::names::STATE_DIRECTORY;
use mco_render::systemd::UNIT_DIRECTORY;

use crate::host::handle::Host;
use crate::managed_paths::has_selinux;
use crate::programs::{self, DAEMON_EXECUTABLE};
use crate::rootfs::{FinalLink, FsObject, path, sha256};
use crate::systemd::Systemd;

const TIMER: &str = "machine-config-daemon-undo.timer";
const SERVICE: &str = "machine-config-daemon-undo.service";

/// The link that starts the timer early in each boot.
const WANTS_LINK: &str = "sysinit.target.wants/machine-config-daemon-undo.timer";

/// The drop-in with the deadline for this boot.
const DEADLINE_DROPIN: &str =
    "/run/systemd/system/machine-config-daemon-undo.timer.d/deadline.conf";

/// The name of the daemon's copy in the state directory.
const EXECUTABLE_COPY: &str = "machine-config-daemon";

/// The start of both units.
const UNIT_SECTION: &str = "\
    [Unit]\n\
    Description=Undo a MachineConfig update that cut this host off\n\
    DefaultDependencies=no\n\
    IgnoreOnIsolate=yes\n\
    Conflicts=shutdown.target\n\
    Before=shutdown.target\n";

/// Whether a path, in any directory, is named like one of the timer's units.
pub(in crate::host) fn is_timer_unit(path: &str) -> bool {
    [TIMER, SERVICE].contains(&path::file_name(path))
}

/// Copies the daemon's executable to the host, and checks that the copy runs there.
pub(in crate::host) fn copy_executable(host: &Host) -> anyhow::Result<()> {
    let root = &host.root;
    let path = host.state_path(EXECUTABLE_COPY);

    let mut copy = FsObject::file(0o700, sha256(File::open(DAEMON_EXECUTABLE)?)?);
    if has_selinux(root) {
        // SELinux does not let systemd run a file that has the label of /var/lib.
        copy.set_selinux_label("system_u:object_r:bin_t:s0");
    }
    if !root.is_up_to_date(&path, Some(&copy))? {
        root.write_with(&path, &copy, write_executable)?;
    }

    programs::run(root, &[&path, "--version"]).context(
        "the undo timer could not run the daemon's copy; use a static build, and mount /var \
         without noexec",
    )?;
    Ok(())
}

fn write_executable(destination: &mut File) -> io::Result<()> {
    io::copy(&mut File::open(DAEMON_EXECUTABLE)?, destination)?;
    Ok(())
}

/// Installs the timer for this boot and later ones. A timer that is already running keeps its
/// deadline.
pub(in crate::host) fn install_and_start(host: &Host, seconds: u64) -> anyhow::Result<()> {
    let systemd = Systemd::connect(&host.root)?;
    // The deadline comes first. Without it, a reload by someone else could make the timer fire.
    if !host.root.exists(DEADLINE_DROPIN) || !systemd.is_active(TIMER)? {
        write_deadline(host, &systemd, seconds)?;
    }
    write_unit(host, SERVICE, &service_unit())?;
    write_unit(host, TIMER, &timer_unit(seconds))?;
    let link = FsObject::symlink(&format!("../{TIMER}"));
    host.root
        .write_without_contents(&unit_path(host, WANTS_LINK)?, &link)?;

    systemd.daemon_reload()?;
    systemd.start(TIMER)
}

/// Starts the countdown again, so that the post-update action gets the whole time however long the
/// writes took.
pub(in crate::host) fn restart(host: &Host, seconds: u64) -> anyhow::Result<()> {
    let systemd = Systemd::connect(&host.root)?;
    write_deadline(host, &systemd, seconds)?;
    systemd.daemon_reload()?;
    systemd.restart(TIMER)?;
    // If the timer fired during the writes, its service is waiting for the lock on the state, and
    // would undo the update as soon as it got that lock.
    systemd.stop(SERVICE)
}

/// Stops the timer, and removes its units and the copy of the executable.
pub(in crate::host) fn uninstall(host: &Host) -> anyhow::Result<()> {
    let dropin = host.root.canonical(DEADLINE_DROPIN, FinalLink::Keep)?;
    let dropin_directory = path::parent(&dropin);
    if host.root.exists(&path::join(UNIT_DIRECTORY, SERVICE)) || host.root.exists(dropin_directory)
    {
        // A timer that fires without a journal does nothing, so errors from systemd are ignored.
        let systemd = Systemd::connect(&host.root).ok();
        if let Some(systemd) = &systemd {
            let _ = systemd.stop(TIMER);
        }
        for name in [WANTS_LINK, TIMER, SERVICE] {
            host.root.remove(&unit_path(host, name)?)?;
        }
        host.root.remove(&dropin)?;
        if let Some(systemd) = &systemd {
            let _ = systemd.daemon_reload();
        }
        // This goes last, so that after a crash it shows that the work is not finished.
        host.root.remove(dropin_directory)?;
    }
    host.root.remove(&host.state_path(EXECUTABLE_COPY))
}

/// The condition is for an OSTree host that is rolled back by hand. Its old deployment still has the
/// units, although the update is over.
fn service_unit() -> String {
    format!(
        "{UNIT_SECTION}\
         RequiresMountsFor={STATE_DIRECTORY}\n\
         ConditionPathExists={STATE_DIRECTORY}/{EXECUTABLE_COPY}\n\
         \n\
         [Service]\n\
         ExecStart={STATE_DIRECTORY}/{EXECUTABLE_COPY} undo\n\
         Restart=on-failure\n\
         RestartSec=30\n"
    )
}

fn timer_unit(seconds: u64) -> String {
    format!(
        "{UNIT_SECTION}\
         \n\
         [Timer]\n\
         OnStartupSec={seconds}\n\
         AccuracySec=1\n"
    )
}

/// Has the timer fire `seconds` from now in this boot.
fn write_deadline(host: &Host, systemd: &Systemd, seconds: u64) -> anyhow::Result<()> {
    let deadline = systemd.time_since_startup()? + Duration::from_secs(seconds);
    // The empty value clears whatever the timer's own unit says.
    let text = format!(
        "[Timer]\nOnStartupSec=\nOnStartupSec={}ms\n",
        deadline.as_millis()
    );
    let path = host.root.canonical(DEADLINE_DROPIN, FinalLink::Keep)?;
    host.root.write_file(&path, 0o644, text.as_bytes())
}

fn write_unit(host: &Host, name: &str, text: &str) -> anyhow::Result<()> {
    let path = unit_path(host, name)?;
    host.root.write_file(&path, 0o644, text.as_bytes())
}

fn unit_path(host: &Host, name: &str) -> anyhow::Result<String> {
    let path = path::join(UNIT_DIRECTORY, name);
    host.root.canonical(&path, FinalLink::Keep)
}
