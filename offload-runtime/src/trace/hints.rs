//! The lines below the summary's table: a region's teams, what is likely costing time, and what to do about it.

use super::row::{Launches, Row, milliseconds};
use offload_kernels::contract::teams::Serial;
use std::time::Duration;

/// An array keeps travelling if one line moves it this often in one direction.
const OFTEN: u64 = 8;
/// Copies of fewer bytes than this in all are not worth a hint.
const MUCH: u64 = 1 << 20;
/// The assembler keeps an array of fewer bytes in registers however it is indexed, and may spill as many.
const LOCAL_ARRAY: usize = 16;
/// The edges of a loop give up in fewer iterations than this, in percent.
const MANY_GIVE_UP: u128 = 20;
/// Small launches are worth a hint once they have taken this long in all.
const NOTICEABLE: Duration = Duration::from_millis(1);

pub(super) fn of(row: &Row) -> impl Iterator<Item = String> {
    let kernel = local_array(row).into_iter().chain(shared(row)).chain(gave_up(row)).chain(few_iterations(row));
    teams(row).into_iter().chain(serial_loops(row)).chain(kernel).chain(slow_copies(row)).chain(travelling(row))
}

fn teams(row: &Row) -> Option<String> {
    let (bytes, total) = (row.figures()?.shared_bytes?, row.team_sizes.values().sum::<u64>());
    let share = |(size, count): (&u64, &u64)| match row.team_sizes.len() {
        1 => size.to_string(),
        _ => format!("{size} ({:.1}% of the iterations)", 100.0 * *count as f64 / total as f64),
    };
    let sizes: Vec<_> = row.team_sizes.iter().map(share).collect();
    Some(format!("threads in a team: {}; shared memory in a block: {bytes} bytes", sizes.join(", ")))
}

fn serial_loops(row: &Row) -> impl Iterator<Item = String> {
    row.serial_loops.iter().map(|(place, reason)| {
        let reason = match reason {
            Serial::Nested => "runs on one thread where it lies in another; `collapse` joins two loops over ranges",
            Serial::Clause => "runs on one thread, since it checks a `shared` array, or reduces into an array or a large value",
            Serial::HiddenLocal => {
                "runs on one thread if it writes a local array, since it gets that through memory or a call that is not \
                 inlined; name the array in the function that declares it"
            }
            Serial::Ordered => {
                "runs on one thread, since it depends on its order: it scans, pushes, searches, sorts, combines in order or \
                 can leave early; use a reduction, or make it a region of its own"
            }
            Serial::InOrdered => {
                "runs on one thread, since this region depends on its order; do its work in a region of its own"
            }
        };
        format!("the inner loop at {place} {reason}")
    })
}

fn local_array(row: &Row) -> Option<String> {
    let bytes = row.figures().filter(|figures| figures.local_array)?.local_bytes;
    (bytes >= LOCAL_ARRAY).then(|| {
        format!(
            "a local array is in memory ({bytes} local bytes for each thread); to keep it in registers, make it small, \
             and index it only by constants or by the counters of loops of constant length"
        )
    })
}

fn shared(row: &Row) -> impl Iterator<Item = String> {
    row.shared.iter().map(|name| {
        format!(
            "`shared({name})` checks each access for a conflict; let each iteration write its own part of an array \
             that no other reads, or once the loop is tested use `unsafe(shared({name}))` in a release build"
        )
    })
}

fn gave_up(row: &Row) -> Option<String> {
    let percent = (100 * u128::from(row.given_up)).checked_div(row.launches.iterations.into())?;
    (percent >= MANY_GIVE_UP).then(|| {
        format!(
            "the fast version gave up in {percent}% of the iterations, which then ran with every check; if only a \
             condition keeps an index in bounds, narrow the loop's range instead, and if the loop reads other parts \
             of an array that it writes, read those from a second array"
        )
    })
}

fn few_iterations(row: &Row) -> Option<String> {
    let Launches { count, iterations, time } = row.small_launches;
    (time >= NOTICEABLE && time > row.launches.time / 2).then(|| {
        let inner = if row.could_have_teams { "if the body has a long loop, mark that too; or " } else { "" };
        format!(
            "too few iterations to fill the GPU: {} in a launch, where it takes {} or more; {inner}use `collapse`, \
             mark a longer loop, or run several such regions at once with `nowait`",
            iterations / count,
            row.enough
        )
    })
}

fn slow_copies(row: &Row) -> Option<String> {
    let Launches { count, time: kernel, .. } = row.launches;
    // An array that most launches find on the GPU is already where it belongs.
    let copied = || row.arrays.values().filter(|array| array.trips() > count / 2);
    let (bytes, time): (u64, Duration) = (copied().map(|it| it.all_bytes()).sum(), copied().map(|it| it.time).sum());
    (count > 0 && bytes >= MUCH && time > kernel).then(|| {
        format!(
            "its copies took longer than its kernel ({} ms against {} ms); keep the data in a `Buffer` and do more \
             with it between copies, or leave this loop to the CPU",
            milliseconds(time),
            milliseconds(kernel)
        )
    })
}

fn travelling(row: &Row) -> impl Iterator<Item = String> {
    let arrays = row.arrays.iter().filter(|(_, array)| array.trips() >= OFTEN && array.all_bytes() >= MUCH);
    arrays.map(|(name, array)| {
        let (copies, bytes) = (array.copies[0] + array.copies[1], array.all_bytes());
        match row.function {
            Some(_) => format!(
                "`{name}` travelled {copies} times ({bytes} bytes); a `Buffer` that the host leaves alone would stay \
                 on the GPU"
            ),
            None => format!(
                "the host moved a `Buffer` {copies} times ({bytes} bytes); a region, or `read` and `write` of a small \
                 part, would leave it on the GPU"
            ),
        }
    })
}
