//! The syntax of one constraint of inline assembly. What its letters mean is the target's business.

use smallvec::SmallVec;

/// The operands that `constraint` is tied to by number, or `None` if it is malformed.
pub(super) fn ties(constraint: &[u8]) -> Option<SmallVec<usize, 1>> {
    let (is_output, rest) = match constraint {
        [b'=', rest @ ..] => (true, rest),
        [b'~', rest @ ..] => (false, rest.starts_with(b"{").then_some(rest)?),
        [b'!', rest @ ..] | rest => (false, rest),
    };
    let mut rest = rest.strip_prefix(b"*").unwrap_or(rest);
    let (mut may_clobber_early, mut may_commute) = (is_output, true);
    loop {
        match rest.first()? {
            b'&' if may_clobber_early => may_clobber_early = false,
            b'%' if may_commute => may_commute = false,
            b'&' | b'%' | b'#' | b'*' => return None,
            _ => break,
        }
        rest = &rest[1..];
    }
    let mut ties = SmallVec::new();
    while let Some(first) = rest.first() {
        let length = match first {
            b'{' => 1 + rest.iter().position(|&byte| byte == b'}')?,
            b'^' => 3,
            b'@' => 2 + char::from(*rest.get(1)?).to_digit(10)? as usize,
            b'0'..=b'9' if is_output => return None,
            b'0'..=b'9' => {
                let digits = rest.iter().take_while(|it| it.is_ascii_digit()).count();
                ties.push(str::from_utf8(&rest[..digits]).ok()?.parse().ok()?);
                digits
            }
            _ => 1,
        };
        rest = rest.get(length..)?;
    }
    Some(ties)
}
