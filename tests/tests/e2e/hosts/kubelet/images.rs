//! The images that a kubelet's pods run. No registry serves them, so each host imports archives.

use std::fs;
use std::path::{Path, PathBuf};

use mco_tests::{ControlPlane, binary, repository_folder};

use crate::hosts::container::{Container, run};

pub(super) const PAUSE_IMAGE: &str = "localhost/pause:1";

const SAVE_IMAGES: &str = include_str!("../../../../fixtures/hosts/save-images.sh");

/// The folder of the archives, which each host has as `/images`.
pub(super) fn folder(plane: &ControlPlane) -> PathBuf {
    plane.folder().join("images")
}

/// Saves the pause image, and the image of this build or the one that `MCO_TEST_IMAGE` names.
pub(super) fn save_ours(plane: &ControlPlane) {
    let given_image = std::env::var("MCO_TEST_IMAGE").unwrap_or_default();
    let programs = binary("machine-config-daemon").unwrap().with_file_name("");
    save(&folder(plane).join("ours"), &given_image, &programs);
}

/// Saves an image of the programs of an earlier release, which are in this folder.
pub(super) fn save_released(plane: &ControlPlane, programs: &Path) {
    save(&folder(plane).join("released"), "", programs);
}

/// Loads our image as `example.com/mco-rs:1` and `:2`.
pub(super) fn load_ours(host: &Container) {
    load(
        host,
        "ours",
        "ours",
        "example.com/mco-rs:1 example.com/mco-rs:2",
    );
}

/// Loads the image of the earlier release, under the name that its manifests give it.
pub(super) fn load_released(host: &Container) {
    load(host, "released", "ours", "localhost/mco-rs:0.1.0");
}

/// Writes the archives `pause.tar` and `ours.tar` to a new folder.
fn save(folder: &Path, given_image: &str, programs: &Path) {
    fs::create_dir_all(folder).unwrap();
    let containerfile = repository_folder().join("Containerfile");
    let arguments = [
        "-c",
        SAVE_IMAGES,
        folder.to_str().unwrap(),
        given_image,
        containerfile.to_str().unwrap(),
        programs.to_str().unwrap(),
    ];
    run("sh", &arguments).unwrap();
}

/// Imports an archive of [`save`] under these names, which are separated by spaces.
pub(super) fn load(host: &Container, folder: &str, archive: &str, names: &str) {
    let images = "ctr -n k8s.io images";
    host.sh(&format!(
        "cd /images/{folder} && {images} import {archive}.tar && {images} tag $(cat tag) {names}"
    ));
}
