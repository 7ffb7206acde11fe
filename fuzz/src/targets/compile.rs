//! The back end compiles or refuses a module, and its allocation passes the checker.

use sheaf::{ErrorKind, Input, Options};

pub fn check(data: &[u8]) {
    let mut options = Options::default();
    options.code.check_allocation = true;
    if let Err(error) = sheaf::compile(Input::bytes("input", data), &options) {
        let mut kinds = error.diagnostics().iter().map(|it| it.kind);
        assert!(kinds.all(|it| it != ErrorKind::Internal), "{error}");
    }
}
