//! Any bitcode gives a module or an error, and a module survives a round trip.

use crate::round_trip;

pub fn check(data: &[u8]) {
    round_trip::check(data, round_trip::load_bitcode);
}
