//! The command lines for the changes that involve packages, which no test can run.

use serde_json::{Value, json};

use super::*;
use crate::os_update::kernel_arguments::WriteArguments;

const REBASE: &str =
    "rebase --experimental --bypass-driver ostree-unverified-registry:example.com/os:2";

/// The arguments of each command, for the download and for the update itself.
struct Planned {
    download: Vec<String>,
    update: Vec<String>,
}

/// Plans the move of a host that has booted with `old`. Its administrator has also layered htop.
fn plan(old: &Value, new: &Value) -> Planned {
    let old = HostConfig::read("old", old).unwrap();
    let new = HostConfig::read("new", new).unwrap();

    let mut layered = packages::layered_by(&old);
    layered.insert("htop".into());
    let removals: &[&str] = match old.kernel_type() {
        Some(_) => &["kernel", "nano"],
        None => &[],
    };
    let booted = json!({"requested-packages": layered, "requested-base-removals": removals});

    let image_change = if old.os_image() == new.os_image() {
        ImageChange::Keep
    } else {
        ImageChange::Rebase
    };
    let (old_arguments, new_arguments) = (old.kernel_arguments(), new.kernel_arguments());
    let update = Update {
        booted: &serde_json::from_value(booted).unwrap(),
        old: &old,
        new: &new,
        image_change,
        arguments: ArgumentChange::between(old_arguments, new_arguments, WriteArguments::IfChanged),
        repository: None,
    };
    Planned {
        download: arguments_of(&update.download_commands()),
        update: arguments_of(&update.commands()),
    }
}

fn arguments_of(commands: &[Command]) -> Vec<String> {
    commands.iter().map(|words| words[1..].join(" ")).collect()
}

#[test]
fn the_booted_config_needs_no_commands() {
    let spec = json!({"kernelType": "realtime", "extensions": ["usbguard"]});

    let planned = plan(&spec, &spec);

    assert_eq!(planned.download, Vec::<String>::new());
    assert_eq!(planned.update, Vec::<String>::new());
}

#[test]
fn a_new_image_takes_the_kernel_off_and_puts_it_back() {
    let old =
        json!({"kernelType": "realtime", "extensions": ["usbguard"], "kernelArguments": ["a"]});
    let new = json!({
        "osImageURL": "example.com/os:2",
        "kernelType": "realtime",
        "extensions": ["kerberos"],
        "kernelArguments": ["b b a"],
    });

    let expected = [
        "cleanup --pending",
        "override reset kernel --uninstall=kernel-rt-core --uninstall=kernel-rt-modules \
         --uninstall=kernel-rt-modules-extra --uninstall=usbguard",
        REBASE,
        "kargs --delete-if-present=a --append=b --append=b --append=a",
        "override remove kernel kernel-core kernel-modules kernel-modules-core \
         kernel-modules-extra --install=kernel-rt-core --install=kernel-rt-modules \
         --install=kernel-rt-modules-extra",
        "install --allow-inactive krb5-workstation libkadm5",
    ];
    assert_eq!(plan(&old, &new).update, expected);
}

#[test]
fn the_last_extension_goes_in_the_same_command_as_the_old_image() {
    let old = json!({"extensions": ["usbguard"]});
    let new = json!({"osImageURL": "example.com/os:2"});

    let planned = plan(&old, &new);

    let rebase = format!("{REBASE} --uninstall=usbguard");
    assert_eq!(planned.update, ["cleanup --pending", &rebase]);
    let download = format!("{rebase} --download-only");
    assert_eq!(planned.download, ["cleanup --pending", &download]);
}

#[test]
fn packages_from_the_hosts_repositories_are_tried_before_the_drain() {
    let new = json!({"kernelType": "realtime", "extensions": ["usbguard"]});

    let download = plan(&json!({}), &new).download;

    assert_eq!(
        download[1],
        "install --allow-inactive usbguard --download-only"
    );
    assert!(download[2].ends_with("kernel-rt-modules-extra --dry-run"));
}
