//! Sheaf compiles LLVM IR to x86-64 ELF objects.
