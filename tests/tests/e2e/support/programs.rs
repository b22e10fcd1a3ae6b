//! Starting and restarting the operator and the controller.
//!
//! One build plays every version, through the hidden flag `--build-version`.

use std::process::Command;

use mco_tests::Process;

use super::cluster::Cluster;

/// Lets the controller start nodes at once, where it would wait five seconds for further changes.
pub(crate) const NO_SETTLE: &str = "--settle=0s";

/// The operator and the controller. Both are killed when this is dropped.
pub(crate) struct Programs {
    pub(crate) operator: Process,
    pub(crate) controller: Process,
}

impl Cluster {
    /// Starts version 1 of both programs with no settle time, and waits for the first rollout.
    /// The updates of that rollout are forgotten, so a test sees only those that it causes.
    pub(crate) async fn start_programs(&self) -> Programs {
        self.start_programs_with(&[NO_SETTLE]).await
    }

    /// As [`Cluster::start_programs`], with exactly these flags for the controller.
    pub(crate) async fn start_programs_with(&self, controller_flags: &[&str]) -> Programs {
        let controller = self.start_controller_with("1", controller_flags);
        let operator = self.start_operator("1");
        let programs = Programs {
            operator,
            controller,
        };

        self.wait_for_first_rollout("worker").await;
        self.wait_for_reported_version("1").await;
        self.forget_updates().await;
        programs
    }

    /// Starts this version of the operator, whose image is `image-<version>`.
    pub(crate) fn start_operator(&self, version: &str) -> Process {
        let image = format!("image-{version}");
        self.start_operator_with(version, &["--operator-image", &image])
    }

    /// Starts this version of the operator with exactly these flags.
    pub(crate) fn start_operator_with(&self, version: &str, flags: &[&str]) -> Process {
        self.sandbox.start("operator", version, flags).unwrap()
    }

    /// Starts this version of the controller with no settle time.
    pub(crate) fn start_controller(&self, version: &str) -> Process {
        self.start_controller_with(version, &[NO_SETTLE])
    }

    /// Starts this version of the controller with exactly these flags.
    pub(crate) fn start_controller_with(&self, version: &str, flags: &[&str]) -> Process {
        self.sandbox.start("controller", version, flags).unwrap()
    }

    /// Stops the operator with SIGTERM, and starts this version in its place.
    pub(crate) async fn restart_operator(&self, programs: &mut Programs, version: &str) {
        programs.operator.terminate().await.unwrap();
        programs.operator = self.start_operator(version);
    }

    /// Stops the controller with SIGTERM, and starts this version in its place.
    pub(crate) async fn restart_controller(&self, programs: &mut Programs, version: &str) {
        programs.controller.terminate().await.unwrap();
        programs.controller = self.start_controller(version);
    }

    /// Starts kube-controller-manager with only these controllers, separated by commas.
    pub(crate) fn start_kube_controllers(&self, controllers: &str) -> Process {
        self.sandbox.plane.start_controllers(controllers).unwrap()
    }

    /// Starts any command, with its output in a new file whose name ends in `log_name`.
    pub(crate) fn spawn(&self, command: &mut Command, log_name: &str) -> Process {
        let log = self.sandbox.file(log_name, "").unwrap();
        Process::spawn(command, log).unwrap()
    }

    /// Makes a folder that holds this one template, and returns the controller's flag for it.
    pub(crate) fn templates_flag(&self, path: &str, text: &str) -> String {
        let folder = self.folder().join(self.unique_name("templates"));
        let folder = folder.with_extension("d");
        let template = folder.join(path);
        std::fs::create_dir_all(template.parent().unwrap()).unwrap();
        std::fs::write(template, text).unwrap();
        format!("--templates={}", folder.display())
    }
}
