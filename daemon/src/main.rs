//! The `machine-config-daemon` program. Its code is in the library, so that the model checker can
//! call the daemon's decisions.

fn main() -> std::process::ExitCode {
    machine_config_daemon::main()
}
