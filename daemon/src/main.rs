//! The program is in the library, where the model checker can reach its decisions.

fn main() -> std::process::ExitCode {
    machine_config_daemon::main()
}
