//! Chooses the tool through which the daemon changes what this host boots.

use crate::programs::is_installed;
use crate::rootfs::Root;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Backend {
    /// Changes kernel arguments, the OS image, the kernel type and extensions. If the host has bootc
    /// too, that changes the image wherever it can.
    RpmOstree,
    /// Changes only the OS image.
    Bootc,
    /// Changes only kernel arguments, on hosts such as Fedora and RHEL.
    Grubby,
    /// Changes only kernel arguments, through `update-grub`, on hosts such as Debian and Ubuntu.
    Grub,
}

impl Backend {
    /// The backend for this host, or `None` if it has none of the tools.
    pub(super) fn detect(root: &Root) -> Option<Self> {
        // OSTree owns the boot loader's entries, so the GRUB tools must not be used beside it.
        if root.exists("/run/ostree-booted") {
            if is_installed(root, "rpm-ostree") {
                return Some(Self::RpmOstree);
            }
            if is_installed(root, "bootc") {
                return Some(Self::Bootc);
            }
            return None;
        }

        if is_installed(root, "grubby") {
            return Some(Self::Grubby);
        }
        if is_installed(root, "update-grub") {
            return Some(Self::Grub);
        }
        None
    }
}
