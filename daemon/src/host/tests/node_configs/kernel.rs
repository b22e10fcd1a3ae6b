//! Sysctls and modules. Plain files below the root stand in for the kernel's.

use serde_json::{Value, json};

use super::node_config;
use crate::host::tests::support::{TestHost, assert_contains_all, empty_config};

const MAP_COUNT: &str = "/proc/sys/vm/max_map_count";

fn map_count(value: u32) -> Value {
    node_config(json!({"sysctls": {"vm.max_map_count": value}}))
}

#[test]
fn a_sysctl_is_set_now_and_for_the_next_boot_and_gets_its_first_value_back() {
    let host = TestHost::new();
    host.create_file(MAP_COUNT, "65530\n");
    let pristine = host.snapshot();

    host.apply(map_count(1));
    host.assert_undo_is_exact(map_count(2));
    host.apply(map_count(2));
    assert_eq!(host.text(MAP_COUNT), "2\n");
    assert_contains_all(
        &host.text("/etc/sysctl.d/zz-mco-rs.conf"),
        &["\nvm.max_map_count = 2\n"],
    );

    host.apply(empty_config());
    assert_eq!(host.snapshot(), pristine);
}

#[test]
fn another_value_is_drift_and_other_spacing_is_not() {
    let host = TestHost::new();
    let path = "/proc/sys/net/ipv4/conf/eth0.100/range";
    host.create_file(path, "1\t2\n");
    host.apply(node_config(
        json!({"sysctls": {"net.ipv4.conf.eth0/100.range": "1  2"}}),
    ));

    host.create_file(path, "1\t3\n");

    assert_contains_all(&host.drift().unwrap(), &["eth0/100.range is", "and not"]);
    assert_eq!(host.host.find_live_drift().unwrap().len(), 1);
}

#[test]
fn a_sysctl_that_the_kernel_lacks_is_refused() {
    let host = TestHost::new();
    host.create_directory("/proc/sys");

    assert_contains_all(
        &host.expect_refusal(map_count(1)),
        &["no sysctl vm.max_map_count"],
    );
}

#[test]
fn a_module_that_is_loaded_or_built_in_needs_no_modprobe_and_its_loss_is_drift() {
    let host = TestHost::new();
    host.create_directory("/sys/module/br_netfilter");
    host.create_file("/proc/sys/kernel/osrelease", "6.1\n");
    host.create_file(
        "/lib/modules/6.1/modules.builtin",
        "kernel/drivers/md/dm-mod.ko\n",
    );

    host.apply(node_config(
        json!({"kernelModules": ["br-netfilter", "dm_mod"]}),
    ));
    assert_contains_all(
        &host.text("/etc/modules-load.d/mco-rs.conf"),
        &["\nbr-netfilter\ndm_mod\n"],
    );

    std::fs::remove_dir(host.real_path("/sys/module/br_netfilter")).unwrap();
    assert_contains_all(
        &host.drift().unwrap(),
        &["module br_netfilter is not loaded"],
    );
}

#[test]
fn a_folder_without_a_kernel_gets_the_files_and_a_warning() {
    let warnings = TestHost::new().apply(map_count(1));
    assert_contains_all(&warnings.concat(), &["only written"]);
}
