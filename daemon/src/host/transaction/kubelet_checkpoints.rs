//! Has the next boot remove the kubelet's checkpoints.
//!
//! A kubelet does not start on a checkpoint that was made under other settings. Removing the files
//! before the reboot would not do, because the running kubelet writes them again.

use crate::host::handle::Host;
use crate::rootfs::FinalLink;

/// systemd carries out these rules early in a boot. The last one removes the file itself.
const RULES_FILE: &str = "/etc/tmpfiles.d/machine-config-daemon-kubelet.conf";

pub(super) fn remove_at_next_boot(host: &Host, checkpoints: &[String]) -> anyhow::Result<()> {
    if checkpoints.is_empty() {
        return Ok(());
    }
    let mut rules = String::new();
    for path in checkpoints.iter().map(String::as_str).chain([RULES_FILE]) {
        if is_plain(path) {
            rules += &format!("r! {path}\n");
        }
    }
    let path = host.root.canonical(RULES_FILE, FinalLink::Keep)?;
    host.root.write_file(&path, 0o644, rules.as_bytes())
}

/// In a rule, other characters could be a pattern, or the start of another field or rule.
fn is_plain(path: &str) -> bool {
    path.bytes()
        .all(|byte| byte.is_ascii_alphanumeric() || b"/._-".contains(&byte))
}
