//! The login and the proxy with which the OS backends pull images.

use anyhow::Context;

use super::rpm_ostree;
use crate::programs::{Environment, is_installed};
use crate::rootfs::{FinalLink, FsObject, Root};
use crate::systemd::Systemd;

/// The logins with which the kubelet pulls images.
pub(super) const KUBELET_LOGINS: &str = "/var/lib/kubelet/config.json";

/// bootc and rpm-ostree read their logins from the first of these files that exists.
const LENT_LOGINS: &str = "/run/ostree/auth.json";
const HOSTS_OWN_LOGINS: [&str; 2] = ["/etc/ostree/auth.json", "/usr/lib/ostree/auth.json"];

const PROXY_VARIABLES: [&str; 3] = ["HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY"];

/// Gives rpm-ostree's service the daemon's proxy, until the next boot.
const PROXY_DROPIN: &str = "/run/systemd/system/rpm-ostreed.service.d/machine-config-proxy.conf";
const PROXY_FILE: &str = "/run/machine-config-daemon-proxy";

/// Runs `pull` while the backends have a login and a proxy. It gets the environment for programs.
pub(super) fn with_pull_access(
    root: &Root,
    pull: impl FnOnce(&Environment) -> anyhow::Result<()>,
) -> anyhow::Result<()> {
    let environment = prepare_proxy(root).context("cannot pass on the proxy")?;
    lend_logins(root)?;
    let result = pull(&environment);
    take_back_logins(root)?;
    result
}

/// Lends the kubelet's logins to the backends, unless the host has logins for them.
fn lend_logins(root: &Root) -> anyhow::Result<()> {
    // A crash may have left the link, which would hide logins that the host has gained since.
    take_back_logins(root)?;
    let has_own_logins =
        root.exists(LENT_LOGINS) || HOSTS_OWN_LOGINS.iter().any(|path| root.exists(path));
    if has_own_logins || !root.exists(KUBELET_LOGINS) {
        return Ok(());
    }
    let path = root.canonical(LENT_LOGINS, FinalLink::Keep)?;
    root.write_without_contents(&path, &FsObject::symlink(KUBELET_LOGINS))
}

fn take_back_logins(root: &Root) -> anyhow::Result<()> {
    let path = root.canonical(LENT_LOGINS, FinalLink::Keep)?;
    let found = root.inspect(&path)?;
    if found.is_some_and(|found| found.symlink_target() == Some(KUBELET_LOGINS)) {
        root.remove(&path)?;
    }
    Ok(())
}

/// Returns the daemon's own proxy settings or, if it has none, those of the host's services.
fn prepare_proxy(root: &Root) -> anyhow::Result<Environment> {
    let systemd = Systemd::connect(root)?;
    let mut own = Environment::new();
    for (name, value) in std::env::vars_os() {
        if let (Ok(name), Ok(value)) = (name.into_string(), value.into_string())
            && is_proxy_variable(&name)
        {
            own.insert(name, value);
        }
    }

    if is_installed(root, "rpm-ostree") {
        set_proxy_of_rpm_ostree(root, &systemd, &own)?;
    }
    if !own.is_empty() {
        return Ok(own);
    }

    let mut hosts = Environment::new();
    for assignment in systemd.environment()? {
        if let Some((name, value)) = assignment.split_once('=')
            && is_proxy_variable(name)
        {
            hosts.insert(name.to_owned(), value.to_owned());
        }
    }
    Ok(hosts)
}

fn is_proxy_variable(name: &str) -> bool {
    PROXY_VARIABLES.contains(&name.to_ascii_uppercase().as_str())
}

/// rpm-ostree pulls in its service, which does not see the environment of its client.
fn set_proxy_of_rpm_ostree(
    root: &Root,
    systemd: &Systemd,
    proxy: &Environment,
) -> anyhow::Result<()> {
    let text = environment_file(proxy);
    if root.read(PROXY_FILE)?.unwrap_or_default() == text {
        return Ok(());
    }

    // A proxy's URL may hold a password, and everyone can read the settings of a unit.
    let file = root.canonical(PROXY_FILE, FinalLink::Keep)?;
    root.write_file(&file, 0o600, text.as_bytes())?;
    let dropin = root.canonical(PROXY_DROPIN, FinalLink::Keep)?;
    let settings = format!("[Service]\nEnvironmentFile=-{PROXY_FILE}\n");
    root.write_file(&dropin, 0o644, settings.as_bytes())?;

    // The next command starts the service again.
    systemd.daemon_reload()?;
    systemd.stop(rpm_ostree::SERVICE)
}

/// The text of a file for systemd's `EnvironmentFile=`.
fn environment_file(environment: &Environment) -> String {
    let mut text = String::new();
    for (name, value) in environment {
        let escaped = value.replace('\\', r"\\").replace('"', r#"\""#);
        text.push_str(&format!("{name}=\"{escaped}\"\n"));
    }
    text
}
