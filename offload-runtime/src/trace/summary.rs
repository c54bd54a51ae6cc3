//! The table of `OFFLOAD_INFO=summary`.

use super::line::Line;
use super::row::{Facts, Figures, Row, milliseconds};
use super::{Cause, hints};
use crate::driver::Direction;
use crate::model::request::Site;
use offload_kernels::contract::kernel::Checks;
use std::collections::BTreeMap;
use std::fmt::{self, Display};
use std::time::Duration;

const HEADING: [&str; 10] = [
    "region",
    "calls",
    "GPU ms",
    "CPU ms",
    "bytes to GPU",
    "bytes to host",
    "registers",
    "local bytes",
    "occupancy",
    "checks",
];

#[derive(Default)]
pub(super) struct Summary {
    /// By line and column. A host access has column 0.
    rows: BTreeMap<(Line, u32), Row>,
}

impl Summary {
    pub fn count_call(&mut self, site: &Site) {
        self.region(site).calls += 1;
    }

    pub fn count_kernel(&mut self, site: &Site, time: Duration, facts: Facts) {
        self.region(site).count_kernel(time, facts);
    }

    pub fn count_cpu_time(&mut self, site: &Site, time: Duration) {
        self.region(site).cpu_time += time;
    }

    pub fn count_copy(&mut self, cause: Cause, direction: Direction, bytes: usize, time: Duration) {
        let (row, name) = match cause {
            Cause::Region(site, name) => (self.region(site), name),
            Cause::Host(_) => (self.rows.entry((cause.line(), 0)).or_default(), ""),
        };
        row.calls += u64::from(row.function.is_none());
        let (traffic, way) = (row.arrays.entry(name).or_default(), usize::from(direction == Direction::Down));
        traffic.copies[way] += 1;
        traffic.bytes[way] += bytes as u64;
        traffic.time += time;
    }

    fn region(&mut self, site: &Site) -> &mut Row {
        let row = self.rows.entry((Line::Known(site.file, site.line), site.column)).or_default();
        row.function = Some(site.function);
        row
    }

    fn write_table(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let rows = self.rows.iter().map(|((line, _), row)| {
            let [gpu, cpu] = [row.launches.time, row.cpu_time].map(milliseconds);
            let [up, down] = [0, 1].map(|way| row.arrays.values().map(|array| array.bytes[way]).sum::<u64>());
            let name = format!("{line} {}", row.function.unwrap_or("(host access)"));
            let [registers, local, occupancy, checks] = row.figures().map_or(["-"; 4].map(String::from), cells);
            [
                name,
                row.calls.to_string(),
                gpu,
                cpu,
                up.to_string(),
                down.to_string(),
                registers,
                local,
                occupancy,
                checks,
            ]
        });
        let table: Vec<_> = std::iter::once(HEADING.map(String::from)).chain(rows).collect();
        let width = |column: usize| table.iter().map(|cells| cells[column].chars().count()).max().unwrap_or(0);
        let widths: [usize; HEADING.len()] = std::array::from_fn(width);
        for cells in &table {
            write!(f, "\n{:<1$}", cells[0], widths[0])?;
            cells.iter().zip(widths).skip(1).try_for_each(|(cell, width)| write!(f, "  {cell:>width$}"))?;
        }
        Ok(())
    }
}

fn cells(Figures { registers, local_bytes, occupancy, checks, .. }: Figures) -> [String; 4] {
    let checks = match checks {
        Checks::None => "none",
        Checks::InBody => "body",
        Checks::InInnerLoop => "inner loop",
    };
    [registers.to_string(), local_bytes.to_string(), format!("{occupancy}%"), checks.into()]
}

impl Display for Summary {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("summary")?;
        self.write_table(f)?;
        for ((line, _), row) in &self.rows {
            hints::of(row).try_for_each(|hint| write!(f, "\n{line}: {hint}"))?;
        }
        Ok(())
    }
}
