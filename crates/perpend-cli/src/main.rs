use std::process::ExitCode;

fn main() -> ExitCode {
    perpend_cli::run(std::env::args_os()).into()
}
