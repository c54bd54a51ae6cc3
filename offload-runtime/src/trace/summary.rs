//! The table of `OFFLOAD_INFO=summary`.

use super::Cause;
use crate::driver::Direction;
use crate::model::request::Site;
use std::collections::BTreeMap;
use std::fmt::{self, Display};
use std::time::Duration;

/// An array keeps travelling if one line moves it this often in one direction, and this much in all.
const OFTEN: u64 = 8;
const MUCH: u64 = 1 << 20;

#[derive(Default)]
pub(super) struct Summary {
    /// By file, line and column. A host access has column 0.
    rows: BTreeMap<(&'static str, u32, u32), Row>,
}

#[derive(Default)]
struct Row {
    /// The function around a region; `None` for a host access.
    function: Option<&'static str>,
    calls: u64,
    gpu_time: Duration,
    cpu_time: Duration,
    arrays: BTreeMap<&'static str, Traffic>,
}

/// Up, then down.
#[derive(Default)]
struct Traffic {
    copies: [u64; 2],
    bytes: [u64; 2],
}

impl Summary {
    pub fn count_call(&mut self, site: &Site) {
        self.region(site).calls += 1;
    }

    pub fn count_gpu_time(&mut self, site: &Site, time: Duration) {
        self.region(site).gpu_time += time;
    }

    pub fn count_cpu_time(&mut self, site: &Site, time: Duration) {
        self.region(site).cpu_time += time;
    }

    pub fn count_copy(&mut self, cause: Cause, direction: Direction, bytes: usize) {
        let (row, name) = match cause {
            Cause::Region(site, name) => (self.region(site), name),
            Cause::Host(location) => (self.rows.entry((location.file(), location.line(), 0)).or_default(), ""),
        };
        row.calls += u64::from(row.function.is_none());
        let (traffic, way) = (row.arrays.entry(name).or_default(), usize::from(direction == Direction::Down));
        traffic.copies[way] += 1;
        traffic.bytes[way] += bytes as u64;
    }

    fn region(&mut self, site: &Site) -> &mut Row {
        let new = || Row { function: Some(site.function), ..Row::default() };
        self.rows.entry((site.file, site.line, site.column)).or_insert_with(new)
    }

    fn write_table(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let heading = ["region", "calls", "GPU ms", "CPU ms", "bytes to GPU", "bytes to host"].map(String::from);
        let rows = self.rows.iter().map(|((file, line, _), row)| {
            let [gpu, cpu] = [row.gpu_time, row.cpu_time].map(|time| format!("{:.3}", time.as_secs_f64() * 1e3));
            let [up, down] = [0, 1].map(|way| row.arrays.values().map(|array| array.bytes[way]).sum::<u64>());
            let name = format!("{file}:{line} {}", row.function.unwrap_or("(host access)"));
            [name, row.calls.to_string(), gpu, cpu, up.to_string(), down.to_string()]
        });
        let table: Vec<_> = std::iter::once(heading).chain(rows).collect();
        let width = |column: usize| table.iter().map(|cells| cells[column].chars().count()).max().unwrap_or(0);
        let widths: [usize; 6] = std::array::from_fn(width);
        for cells in &table {
            write!(f, "\n{:<1$}", cells[0], widths[0])?;
            cells.iter().zip(widths).skip(1).try_for_each(|(cell, width)| write!(f, "  {cell:>width$}"))?;
        }
        Ok(())
    }

    fn write_hints(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for ((file, line, _), row) in &self.rows {
            for (name, Traffic { copies: [up, down], bytes }) in &row.arrays {
                let (copies, bytes) = (up + down, bytes[0] + bytes[1]);
                if *up.max(down) < OFTEN || bytes < MUCH {
                    continue;
                }
                write!(f, "\n{file}:{line}: ")?;
                match row.function {
                    Some(_) => write!(
                        f,
                        "`{name}` travelled {copies} times ({bytes} bytes); a `Buffer` that the host leaves alone \
                         would stay on the GPU"
                    ),
                    None => write!(
                        f,
                        "the host moved a `Buffer` {copies} times ({bytes} bytes); a region, or `read` and `write` of \
                         a small part, would leave it on the GPU"
                    ),
                }?;
            }
        }
        Ok(())
    }
}

impl Display for Summary {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("summary")?;
        self.write_table(f)?;
        self.write_hints(f)
    }
}
