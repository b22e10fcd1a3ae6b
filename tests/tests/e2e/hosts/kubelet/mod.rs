//! Our image and our manifests under a real kubelet, containerd, scheduler and controller manager.
//!
//! By default the image is built with the Containerfile, from this build's programs and the
//! libraries that they need. Set `MCO_TEST_IMAGE` to test another local image.

mod cluster;
mod host;
mod images;
mod joining;
mod life;
mod settings;
mod week;
