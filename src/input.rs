//! What there is to compile.

use std::path::PathBuf;

use sheaf_core::ir::Program;

use crate::files;

/// One module: LLVM text or bitcode, told apart by content, or IR from a builder.
pub struct Input {
    pub(crate) name: String,
    pub(crate) form: Form,
}

pub(crate) enum Form {
    File(PathBuf),
    Bytes(Vec<u8>),
    Built(Box<Program>),
}

impl Input {
    /// A file, which is read when its turn comes. `-` is standard input.
    pub fn file(path: impl Into<PathBuf>) -> Self {
        let path = path.into();
        Self {
            name: match files::is_standard_stream(&path) {
                true => "<stdin>".into(),
                false => path.display().to_string(),
            },
            form: Form::File(path),
        }
    }

    /// Text or bitcode in memory. Messages call it `name`.
    pub fn bytes(name: impl Into<String>, bytes: impl Into<Vec<u8>>) -> Self {
        Self {
            name: name.into(),
            form: Form::Bytes(bytes.into()),
        }
    }

    /// What messages call it.
    pub fn name(&self) -> &str {
        &self.name
    }
}
