//! The host's programs, its systemd and its passwords.

pub(crate) mod program;
pub(crate) mod shadow;
mod systemd;

pub(crate) use self::systemd::Systemd;

/// Work on the host blocks, and has a thread of its own. The few calls that are async get a small runtime there.
fn runtime() -> std::io::Result<tokio::runtime::Runtime> {
    tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()
}
