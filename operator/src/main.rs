//! The `machine-config-operator` binary.
//!
//! The program itself is in the library, so that the model checker can call its decisions.

fn main() -> std::process::ExitCode {
    machine_config_operator::main()
}
