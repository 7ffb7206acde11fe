crate::handle! {
    /// A basic block.
    pub struct Block;
    /// A function, variable, alias or ifunc.
    pub struct Global;
    /// A metadata node, string or value.
    pub struct Metadata;
}
