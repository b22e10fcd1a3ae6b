//! The parts of systemd's D-Bus API that the daemon uses.
//!
//! The manual pages `org.freedesktop.systemd1(5)` and `org.freedesktop.login1(5)` define them.

use serde::Deserialize;
use zbus::{OwnedObjectPath, Type};

/// systemd's service manager.
#[zbus::proxy(
    interface = "org.freedesktop.systemd1.Manager",
    default_service = "org.freedesktop.systemd1",
    default_path = "/org/freedesktop/systemd1"
)]
pub(super) trait Manager {
    /// Reads all unit files again, as `systemctl daemon-reload` does.
    fn reload(&self) -> zbus::Result<()>;

    /// Loads a unit into memory if need be, and returns the path of its [`UnitProxy`].
    fn load_unit(&self, name: &str) -> zbus::Result<OwnedObjectPath>;

    /// The loaded units whose names match a pattern. No states stand for all.
    fn list_units_by_patterns(
        &self,
        states: &[&str],
        patterns: &[&str],
    ) -> zbus::Result<Vec<ListedUnit>>;

    /// Queues a job that starts a unit, and returns the job's path.
    fn start_unit(&self, name: &str, mode: &str) -> zbus::Result<OwnedObjectPath>;

    /// Queues a job that stops a unit, and returns the job's path.
    fn stop_unit(&self, name: &str, mode: &str) -> zbus::Result<OwnedObjectPath>;

    /// Queues a job that restarts a unit, and returns the job's path.
    fn restart_unit(&self, name: &str, mode: &str) -> zbus::Result<OwnedObjectPath>;

    /// Queues a job that has a unit reload its configuration, and returns the job's path.
    fn reload_unit(&self, name: &str, mode: &str) -> zbus::Result<OwnedObjectPath>;

    /// Clears a unit's failed state and its count of recent starts.
    fn reset_failed_unit(&self, name: &str) -> zbus::Result<()>;

    /// Asks systemd to emit signals. A second call on the same connection fails.
    fn subscribe(&self) -> zbus::Result<()>;

    /// When systemd started, in microseconds of the monotonic clock.
    #[zbus(property)]
    fn userspace_timestamp_monotonic(&self) -> zbus::Result<u64>;

    /// When systemd started, in microseconds since 1970.
    #[zbus(property)]
    fn userspace_timestamp(&self) -> zbus::Result<u64>;

    /// What the host as a whole is doing: `running`, `stopping` and others.
    #[zbus(property)]
    fn system_state(&self) -> zbus::Result<String>;

    /// The variables that every service gets, each as `NAME=value`.
    #[zbus(property)]
    fn environment(&self) -> zbus::Result<Vec<String>>;

    /// A job has ended. Its `result` is `done` if it succeeded.
    #[zbus(signal)]
    fn job_removed(
        &self,
        id: u32,
        job: OwnedObjectPath,
        unit: String,
        result: String,
    ) -> zbus::Result<()>;
}

/// A unit in a list.
#[derive(Deserialize, Type)]
pub(super) struct ListedUnit {
    pub(super) name: String,
    _description: String,
    _load_state: String,
    _active_state: String,
    _sub_state: String,
    _followed_unit: String,
    _path: OwnedObjectPath,
    _job_number: u32,
    _job_type: String,
    _job_path: OwnedObjectPath,
}

/// One unit.
#[zbus::proxy(
    interface = "org.freedesktop.systemd1.Unit",
    default_service = "org.freedesktop.systemd1"
)]
pub(super) trait Unit {
    /// Whether the unit's file was read: `loaded`, `not-found`, `masked` and others.
    #[zbus(property)]
    fn load_state(&self) -> zbus::Result<String>;

    /// Whether the unit runs: `active`, `inactive`, `failed` and others.
    #[zbus(property)]
    fn active_state(&self) -> zbus::Result<String>;

    /// A finer state, whose values depend on the unit's type: `running`, `auto-restart` and others.
    #[zbus(property)]
    fn sub_state(&self) -> zbus::Result<String>;

    /// The number and the path of the job that is queued for the unit. The number is 0 if none is.
    #[zbus(property)]
    fn job(&self) -> zbus::Result<(u32, OwnedObjectPath)>;

    /// The units that start before this one, whether `After=` says so here or `Before=` there.
    #[zbus(property)]
    fn after(&self) -> zbus::Result<Vec<String>>;

    /// When the unit last became active, in microseconds of the monotonic clock.
    #[zbus(property)]
    fn active_enter_timestamp_monotonic(&self) -> zbus::Result<u64>;
}

/// What a unit has in addition if it is a service.
#[zbus::proxy(
    interface = "org.freedesktop.systemd1.Service",
    default_service = "org.freedesktop.systemd1"
)]
pub(super) trait Service {
    /// The value of `Type=`, such as `simple` or `oneshot`.
    #[zbus(property, name = "Type")]
    fn service_type(&self) -> zbus::Result<String>;

    /// How often systemd has restarted the service by itself.
    #[zbus(property, name = "NRestarts")]
    fn restarts(&self) -> zbus::Result<u32>;

    /// The files that the service takes variables from, each with whether it is optional.
    #[zbus(property)]
    fn environment_files(&self) -> zbus::Result<Vec<(String, bool)>>;

    /// How the last run ended: `success`, `exit-code`, `timeout` and others.
    #[zbus(property)]
    fn result(&self) -> zbus::Result<String>;

    /// How the main process last ended, as `si_code` of `waitid(2)` has it.
    #[zbus(property)]
    fn exec_main_code(&self) -> zbus::Result<i32>;

    /// The exit status of the main process, or the signal that ended it.
    #[zbus(property)]
    fn exec_main_status(&self) -> zbus::Result<i32>;
}

/// A lock with which a program holds off a shutdown or a sleep.
#[derive(Deserialize, Type)]
pub(super) struct Inhibitor {
    /// The operations that are held off, separated by colons.
    pub(super) what: String,
    pub(super) who: String,
    pub(super) why: String,
    /// `block` refuses them, and `delay` only gives the program a moment to get ready.
    pub(super) mode: String,
    _uid: u32,
    pub(super) pid: u32,
}

/// systemd-logind.
#[zbus::proxy(
    interface = "org.freedesktop.login1.Manager",
    default_service = "org.freedesktop.login1",
    default_path = "/org/freedesktop/login1"
)]
pub(super) trait Logind {
    /// Reboots the host, after giving programs that hold a delay lock their time.
    fn reboot(&self, interactive: bool) -> zbus::Result<()>;

    /// The locks that programs hold.
    fn list_inhibitors(&self) -> zbus::Result<Vec<Inhibitor>>;
}
