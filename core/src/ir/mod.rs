crate::handle! {
    /// A basic block.
    pub struct Block;
}
