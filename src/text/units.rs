//! Times, durations and sizes, as they are stored and as people write them.

use std::fmt;
use std::str::FromStr;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use serde::{Deserialize, Serialize};

/// A moment, stored as RFC 3339 in UTC.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Time(pub SystemTime);

impl Time {
    pub fn now() -> Self {
        Self(SystemTime::now())
    }

    pub fn after(span: Span) -> Self {
        Self(SystemTime::now() + span.0)
    }

    pub fn ago(span: Span) -> Self {
        Self(SystemTime::now().checked_sub(span.0).map_or(UNIX_EPOCH, |time| time.max(UNIX_EPOCH)))
    }

    pub fn is_past(self) -> bool {
        self <= Self::now()
    }

    pub fn age(self) -> Span {
        Span(self.0.elapsed().unwrap_or_default())
    }

    pub fn left(self) -> Span {
        Span(self.0.duration_since(SystemTime::now()).unwrap_or_default())
    }
}

impl From<Time> for String {
    fn from(time: Time) -> Self {
        humantime::format_rfc3339_micros(time.0.max(UNIX_EPOCH)).to_string()
    }
}

impl TryFrom<String> for Time {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        humantime::parse_rfc3339_weak(&text).map(Self).map_err(|error| error.to_string())
    }
}

/// On the command line a time may also be a date, or how long ago.
impl FromStr for Time {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        (text.parse().map(Self::ago))
            .or_else(|_| Self::try_from(text.to_owned()))
            .or_else(|_| Self::try_from(format!("{text} 00:00:00")))
            .map_err(|_| {
                "expected how long ago (10m, 2h), a date (2026-01-31) or a UTC time (2026-01-31T08:00:00)".into()
            })
    }
}

impl fmt::Display for Time {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        humantime::format_rfc3339_seconds(self.0.max(UNIX_EPOCH)).fmt(f)
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(try_from = "String")]
pub struct Span(pub Duration);

impl Span {
    pub const fn minutes(minutes: u64) -> Self {
        Self(Duration::from_secs(minutes * 60))
    }

    pub const fn days(days: u64) -> Self {
        Self::minutes(days * 24 * 60)
    }
}

impl FromStr for Span {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        // The cap keeps every sum with a time inside what RFC 3339 can spell.
        let span = humantime::parse_duration(text.trim()).map(|span| Self(span).min(Self::days(36_500)));
        span.map_err(|_| format!("`{text}` is no duration; write it like 90s, 10m, 2h or 14d"))
    }
}

impl TryFrom<String> for Span {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

/// Rounded to one unit, for a glance.
impl fmt::Display for Span {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let seconds = self.0.as_secs_f64().round() as u64;
        let units = [(86_400, "d"), (3_600, "h"), (60, "m")];
        let fits = |size: u64| seconds >= 2 * size || (seconds > 0 && seconds.is_multiple_of(size));
        let (size, unit) = units.into_iter().find(|(size, _)| fits(*size)).unwrap_or((1, "s"));
        write!(f, "{}{unit}", (seconds + size / 2) / size)
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(try_from = "String")]
pub struct Size(pub u64);

impl TryFrom<String> for Size {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let size = text.trim().parse::<bytesize::ByteSize>().map(|size| Self(size.as_u64()));
        size.map_err(|_| format!("`{text}` is no size; write it like 500KiB, 256MiB or 2GiB"))
    }
}

impl fmt::Display for Size {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        bytesize::ByteSize(self.0).fmt(f)
    }
}
