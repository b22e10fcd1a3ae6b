//! Checks sysctls and kernel modules.

use mco_crds::diagnostic::FieldPath;

use super::is_word;
use crate::node_config::on_host::sysctl_path;
use crate::paths::shortest_path;
use crate::report::Report;

const MAX_SYSCTL_NAME_BYTES: usize = 253;
const MAX_SYSCTL_VALUE_BYTES: usize = 4000;
/// The kernel's own limit.
const MAX_MODULE_NAME_BYTES: usize = 55;

pub(super) fn check_sysctl(name: &str, value: &str, field: &FieldPath, report: &mut Report) {
    let path = sysctl_path(name);
    let is_valid_name = is_word(name, "-_./")
        && name.contains(['.', '/'])
        && name.len() <= MAX_SYSCTL_NAME_BYTES
        && path == shortest_path(&path);
    if !is_valid_name {
        let remedy = "write one name that sysctl -a shows, such as vm.max_map_count";
        report.error(field, "this is not the name of a sysctl", remedy);
    }

    let has_line_break =
        value.contains(|character: char| character.is_control() && character != '\t');
    if has_line_break || value.ends_with('\\') || value.len() > MAX_SYSCTL_VALUE_BYTES {
        let remedy = "write one line, of up to 4000 bytes and with no backslash at its end";
        report.error(
            field,
            "the value does not fit into a line of sysctl.d",
            remedy,
        );
    }
}

pub(super) fn check_module(name: &str, field: &FieldPath, report: &mut Report) {
    if !is_word(name, "-_") || name.len() > MAX_MODULE_NAME_BYTES {
        let remedy = "write the name that lsmod shows, and put options in /etc/modprobe.d";
        report.error(field, "this is not the name of a kernel module", remedy);
    }
}
