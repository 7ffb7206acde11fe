//! Runs stages over functions in dependency order.
