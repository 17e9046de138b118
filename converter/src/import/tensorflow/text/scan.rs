//! What both text formats share: tokens, the limit on nesting, and errors that say where they are.

use std::fmt::Display;

use nom::branch::alt;
use nom::bytes::complete::{tag, take_till, take_while, take_while_m_n, take_while1};
use nom::character::complete::satisfy;
use nom::combinator::recognize;
use nom::multi::many0_count;
use nom::{IResult, Parser};

use crate::error::quoted;
use crate::import::invalid;
use crate::limits::TEXT_DEPTH;
use crate::{Error, Result};

/// The result of a token's parser. The scanner words the error.
pub(super) type Token<'a, T> = IResult<&'a str, T, ()>;

/// What follows a backslash in a string stands for this.
pub(super) enum Escape {
    Byte(u8),
    Character(char),
}

/// A position in the text, as the number of bytes that follow it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Place(usize);

/// A text being read. It always rests on a token, or at the end.
pub(super) struct Scanner<'a> {
    text: &'a str,
    rest: &'a str,
    /// What starts a comment that runs to the end of its line.
    comment: &'static str,
    depth: usize,
}

impl<'a> Scanner<'a> {
    pub fn new(bytes: &'a [u8], comment: &'static str) -> Result<Self> {
        let bytes = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes);
        let text = str::from_utf8(bytes).map_err(|error| {
            let valid = String::from_utf8_lossy(&bytes[..error.valid_up_to()]);
            error_after(&valid, "the text is not UTF-8: save it as UTF-8")
        })?;
        let mut scanner = Self { text, rest: text, comment, depth: 0 };
        scanner.advance(text);
        Ok(scanner)
    }

    /// Goes on from the first token of `rest`.
    fn advance(&mut self, rest: &'a str) {
        let comment = recognize((tag(self.comment), take_till(is_line_end)));
        let skipped: Token<_> = many0_count(alt((take_while1(char::is_whitespace), comment))).parse(rest);
        self.rest = skipped.map_or(rest, |(rest, _)| rest);
    }

    pub fn place(&self) -> Place {
        Place(self.rest.len())
    }

    /// Goes to a place that was seen before.
    pub fn seek(&mut self, place: Place) {
        self.rest = &self.text[self.offset(place)..];
    }

    /// Goes to the last `marker` in the text, if there is one.
    pub fn seek_last(&mut self, marker: &str) -> bool {
        self.text.rfind(marker).inspect(|&offset| self.rest = &self.text[offset..]).is_some()
    }

    pub fn text(&self) -> &'a str {
        self.text
    }

    /// How many bytes come before `place`.
    pub fn offset(&self, place: Place) -> usize {
        self.text.len() - place.0
    }

    pub fn is_finished(&self) -> bool {
        self.rest.is_empty()
    }

    /// Reads a token, if `parser` accepts one here.
    pub fn take<T>(&mut self, mut parser: impl Parser<&'a str, Output = T, Error = ()>) -> Option<T> {
        let (rest, token) = parser.parse(self.rest).ok()?;
        self.advance(rest);
        Some(token)
    }

    /// Reads a token that `parser` must accept. `what` describes it.
    pub fn require<T>(
        &mut self,
        parser: impl Parser<&'a str, Output = T, Error = ()>,
        what: &str,
    ) -> Result<T> {
        self.take(parser).ok_or_else(|| self.expected(what))
    }

    pub fn sees(&self, symbol: &str) -> bool {
        self.rest.starts_with(symbol)
    }

    /// Reads `symbol` if it is next.
    pub fn eat(&mut self, symbol: &str) -> bool {
        self.rest.strip_prefix(symbol).inspect(|rest| self.advance(rest)).is_some()
    }

    pub fn expect(&mut self, symbol: &str) -> Result<()> {
        if self.eat(symbol) { Ok(()) } else { Err(self.expected(&format!("'{symbol}'"))) }
    }

    /// Reads `keyword` if it is the whole of the next word.
    pub fn keyword(&mut self, keyword: &str) -> bool {
        self.sees(keyword) && word(self.rest).is_ok_and(|(_, word)| word == keyword) && self.eat(keyword)
    }

    /// Reads the bracket `open`. [`Scanner::closes`] reads its partner.
    pub fn open(&mut self, open: &str) -> Result<()> {
        self.descend()?;
        self.expect(open)
    }

    /// Reads the bracket `close` if it is next.
    pub fn closes(&mut self, close: &str) -> bool {
        let is_closed = self.eat(close);
        self.depth -= usize::from(is_closed);
        is_closed
    }

    pub fn close(&mut self, close: &str) -> Result<()> {
        self.ascend();
        self.expect(close)
    }

    /// Counts a level of nesting that has no bracket.
    pub fn descend(&mut self) -> Result<()> {
        self.depth += 1;
        if self.depth > TEXT_DEPTH {
            return Err(
                self.error(self.place(), format!("nesting deeper than {TEXT_DEPTH} levels is not read"))
            );
        }
        Ok(())
    }

    pub fn ascend(&mut self) {
        self.depth -= 1;
    }

    /// Reads a string between two of `quote`, and appends its bytes.
    pub fn string(
        &mut self,
        quote: char,
        escape: fn(&'a str) -> Token<'a, Escape>,
        bytes: &mut Vec<u8>,
    ) -> Result<()> {
        let start = self.place();
        let mut rest = self.rest.strip_prefix(quote).ok_or_else(|| self.expected("a string"))?;
        loop {
            let (plain, after) = rest.split_at(rest.find([quote, '\\', '\n']).unwrap_or(rest.len()));
            bytes.extend_from_slice(plain.as_bytes());
            if let Some(after) = after.strip_prefix(quote) {
                self.advance(after);
                return Ok(());
            }
            let escaped =
                after.strip_prefix('\\').ok_or_else(|| self.error(start, "this string has no end"))?;
            let (next, meaning) =
                escape(escaped).map_err(|_| self.error(Place(after.len()), "this escape is not valid"))?;
            match meaning {
                Escape::Byte(byte) => bytes.push(byte),
                Escape::Character(c) => bytes.extend_from_slice(c.encode_utf8(&mut [0; 4]).as_bytes()),
            }
            rest = next;
        }
    }

    /// The `bytes` of a string that began at `place`, which must be text.
    pub fn utf8(&self, place: Place, bytes: Vec<u8>) -> Result<String> {
        String::from_utf8(bytes).map_err(|_| self.error(place, "this name is not UTF-8"))
    }

    pub fn expected(&self, what: &str) -> Error {
        let found = self.rest.split_whitespace().next().map_or("the end of the text".into(), quoted);
        self.error(self.place(), format!("expected {what}, found {found}"))
    }

    pub fn error(&self, place: Place, message: impl Display) -> Error {
        error_after(&self.text[..self.offset(place)], message)
    }
}

fn is_line_end(c: char) -> bool {
    matches!(c, '\n' | '\r')
}

/// The offset of the end of each line.
pub(super) fn line_breaks(text: &str) -> impl Iterator<Item = usize> {
    text.match_indices(is_line_end)
        .map(|(offset, _)| offset)
        .filter(|&offset| !text[offset..].starts_with("\r\n"))
}

fn error_after(before: &str, message: impl Display) -> Error {
    let (line, column) =
        (line_breaks(before).count(), before.chars().rev().take_while(|&c| !is_line_end(c)).count());
    invalid(format!("line {}, column {}: {message}", line + 1, column + 1))
}

/// A name, which may have dots in it.
pub(super) fn word(text: &str) -> Token<'_, &str> {
    let first = satisfy(|c| c.is_ascii_alphabetic() || c == '_');
    recognize((first, take_while(|c: char| c.is_ascii_alphanumeric() || matches!(c, '_' | '.' | '$'))))
        .parse(text)
}

/// A number of any form, or a word such as `-inf` or `true`.
pub(super) fn atom(text: &str) -> Token<'_, &str> {
    let is_inside = |c: char| c.is_ascii_alphanumeric() || matches!(c, '_' | '.' | '+' | '-');
    take_while1(is_inside).parse(text)
}

/// A number of `least` to `most` digits.
pub(super) fn digits<'a>(
    least: usize,
    most: usize,
    radix: u32,
) -> impl Parser<&'a str, Output = u32, Error = ()> {
    take_while_m_n(least, most, move |c: char| c.is_digit(radix))
        .map_res(move |digits| u32::from_str_radix(digits, radix))
}

/// The value of a decimal or hexadecimal integer.
pub(super) fn integer(atom: &str) -> Option<i128> {
    let (sign, digits) = atom.strip_prefix('-').map_or((1, atom), |digits| (-1, digits));
    let magnitude = match digits.strip_prefix("0x").or_else(|| digits.strip_prefix("0X")) {
        Some(digits) => u64::from_str_radix(digits, 16),
        None => digits.parse(),
    };
    Some(sign * i128::from(magnitude.ok()?))
}
