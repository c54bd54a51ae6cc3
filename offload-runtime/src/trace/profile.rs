//! Writes a trace in Chrome's JSON format as it happens, so that a long run needs no more memory than a short one.

use std::collections::BTreeSet;
use std::fmt::{self, Display, Write as _};
use std::fs::File;
use std::io::{self, BufWriter, Write as _};
use std::path::Path;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

/// A row in the viewer.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Track {
    Thread(usize),
    Stream { device: usize, stream: usize },
}

impl Track {
    pub fn this_thread() -> Self {
        static COUNT: AtomicUsize = AtomicUsize::new(0);
        thread_local!(static NUMBER: usize = COUNT.fetch_add(1, Relaxed));
        Self::Thread(NUMBER.with(|number| *number))
    }

    /// The host and each GPU appear as a process.
    fn ids(self) -> impl Display {
        let (process, thread) = match self {
            Self::Thread(number) => (0, number),
            Self::Stream { device, stream } => (device + 1, stream),
        };
        fmt::from_fn(move |f| write!(f, r#""pid":{process},"tid":{thread}"#))
    }

    fn names(self) -> [String; 2] {
        match self {
            Self::Thread(number) => {
                ["host".into(), format!("{} {number}", std::thread::current().name().unwrap_or("thread"))]
            }
            Self::Stream { device, stream } => [format!("GPU {device}"), format!("stream {stream}")],
        }
    }
}

pub(super) struct Profile {
    /// `None` once the trace has ended.
    file: Option<BufWriter<File>>,
    error: Option<io::Error>,
    named: BTreeSet<Track>,
}

impl Profile {
    pub fn create(path: &Path) -> io::Result<Self> {
        let mut file = File::create(path)?;
        file.write_all(br#"[{"name":"process_name","ph":"M","pid":0,"tid":0,"args":{"name":"host"}}"#)?;
        Ok(Self { file: Some(BufWriter::new(file)), error: None, named: BTreeSet::new() })
    }

    pub fn add(&mut self, track: Track, start: Duration, length: Duration, source: impl Display, name: impl Display) {
        let ids = track.ids();
        if self.named.insert(track) {
            for (kind, name) in ["process_name", "thread_name"].into_iter().zip(track.names().map(quoted)) {
                self.write(format_args!(r#""name":"{kind}","ph":"M",{ids},"args":{{"name":{name}}}"#));
            }
        }
        let [start, length] = [start, length].map(|time| time.as_secs_f64() * 1e6);
        let (name, source) = (quoted(name), quoted(source));
        self.write(format_args!(
            r#""name":{name},"ph":"X",{ids},"ts":{start:.3},"dur":{length:.3},"args":{{"source":{source}}}"#
        ));
    }

    pub fn finish(&mut self) -> io::Result<()> {
        let ended = self.file.take().map_or(Ok(()), |mut file| file.write_all(b"\n]\n").and_then(|()| file.flush()));
        self.error.take().map_or(ended, Err)
    }

    fn write(&mut self, fields: fmt::Arguments) {
        if let Some(Err(error)) = self.file.as_mut().map(|file| write!(file, ",\n{{{fields}}}")) {
            self.error.get_or_insert(error);
        }
    }
}

/// A JSON string.
fn quoted(text: impl Display) -> impl Display {
    fmt::from_fn(move |f| {
        f.write_char('"')?;
        text.to_string().chars().try_for_each(|c| match c {
            '"' | '\\' => write!(f, "\\{c}"),
            '\0'..' ' => write!(f, "\\u{:04x}", u32::from(c)),
            _ => f.write_char(c),
        })?;
        f.write_char('"')
    })
}

#[cfg(test)]
mod tests {
    #[test]
    fn any_name_is_a_json_string() {
        assert_eq!(super::quoted("C:\\a \"b\"\n\u{1f}é").to_string(), r#""C:\\a \"b\"\u000a\u001fé""#);
    }
}
