//! Finds the edges in a PNG file: a blur, and then Sobel's filter.
//!
//! ```sh
//! cargo run --release --example filter_image -- photo.png edges.png
//! ```
//!
//! Without arguments it filters a picture of its own, and writes no file.
//! In your own crate, turn on the feature `image` of `offload-rs`.

use image::{GrayImage, ImageFormat, ImageResult, Luma, Rgb, RgbImage};
use offload::offload;
use std::error::Error;
use std::io::Cursor;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::Instant;

type Weights = [[i32; 3]; 3];

const BLUR: Weights = [[1, 2, 1], [2, 4, 2], [1, 2, 1]];
const SOBEL_X: Weights = [[-1, 0, 1], [-2, 0, 2], [-1, 0, 1]];
const SOBEL_Y: Weights = [[-1, -2, -1], [0, 0, 0], [1, 2, 1]];

/// The weighted sum of each channel around a pixel. Beyond the border, the nearest pixel repeats.
fn convolved(image: &RgbImage, x: u32, y: u32, weights: Weights) -> [i32; 3] {
    let near = |at: u32, step: u32, len: u32| (at + step).saturating_sub(1).min(len - 1);
    let mut sums = [0; 3];
    for (down, row) in (0..).zip(weights) {
        for (right, weight) in (0..).zip(row) {
            let pixel = image.get_pixel(near(x, right, image.width()), near(y, down, image.height()));
            for (sum, channel) in sums.iter_mut().zip(pixel.0) {
                *sum += weight * i32::from(channel);
            }
        }
    }
    sums
}

fn blurred(image: &RgbImage, x: u32, y: u32) -> Rgb<u8> {
    Rgb(convolved(image, x, y, BLUR).map(|sum| ((sum + 8) / 16) as u8))
}

/// The slope of the steepest channel.
fn slope(image: &RgbImage, x: u32, y: u32) -> Luma<u8> {
    let (across, down) = (convolved(image, x, y, SOBEL_X), convolved(image, x, y, SOBEL_Y));
    let squared = across.iter().zip(down).map(|(dx, dy)| dx * dx + dy * dy).fold(0, i32::max);
    Luma([((squared as f32).sqrt() / 2.0) as u8])
}

#[offload]
fn find_edges(picture: &RgbImage) -> GrayImage {
    let (width, height) = picture.dimensions();
    let mut smooth = RgbImage::new(width, height);
    #[target]
    for (x, y, pixel) in smooth.enumerate_pixels_mut() {
        *pixel = blurred(picture, x, y);
    }

    let mut edges = GrayImage::new(width, height);
    // `put_pixel` is a method, so a clause must say that it writes.
    #[target(collapse(2), map(tofrom: edges))]
    for y in 0..height {
        for x in 0..width {
            edges.put_pixel(x, y, slope(&smooth, x, y));
        }
    }
    edges
}

/// Compares every pixel with the host's.
fn check(picture: &RgbImage, edges: &GrayImage) {
    let (width, height) = picture.dimensions();
    let smooth = RgbImage::from_fn(width, height, |x, y| blurred(picture, x, y));
    assert!(*edges == GrayImage::from_fn(width, height, |x, y| slope(&smooth, x, y)), "the host finds other edges");
}

/// From the bytes of one PNG file to those of another.
fn filter(png: &[u8]) -> ImageResult<Vec<u8>> {
    let picture = image::load_from_memory_with_format(png, ImageFormat::Png)?.into_rgb8();
    let start = Instant::now();
    let edges = find_edges(&picture);
    println!("Filtered {} × {} pixels in {:.2?}.", picture.width(), picture.height(), start.elapsed());
    check(&picture, &edges);

    let mut file = Cursor::new(Vec::new());
    edges.write_to(&mut file, ImageFormat::Png)?;
    Ok(file.into_inner())
}

fn filter_file(input: &Path, output: &Path) -> Result<(), Box<dyn Error>> {
    let png = std::fs::read(input).map_err(|error| format!("cannot read {}: {error}", input.display()))?;
    let edges = filter(&png).map_err(|error| format!("cannot filter {} as a PNG file: {error}", input.display()))?;
    std::fs::write(output, edges).map_err(|error| format!("cannot write {}: {error}", output.display()))?;
    println!("Wrote {}.", output.display());
    Ok(())
}

/// Draws a disc, and checks that its rim is the only edge.
fn filter_a_disc(width: u32, height: u32) -> Result<(), Box<dyn Error>> {
    let beyond_rim =
        |x: u32, y: u32| f64::from(x.abs_diff(width / 2)).hypot(y.abs_diff(height / 2).into()) - f64::from(height / 3);
    let colour = |x, y| Rgb(if beyond_rim(x, y) < 0.0 { [250, 200, 40] } else { [20, 60, 140] });
    let mut file = Cursor::new(Vec::new());
    RgbImage::from_fn(width, height, colour).write_to(&mut file, ImageFormat::Png)?;

    let edges = image::load_from_memory(&filter(file.get_ref())?)?.into_luma8();
    assert_eq!(edges.dimensions(), (width, height));
    for (x, y, &Luma([edge])) in edges.enumerate_pixels() {
        let distance = beyond_rim(x, y).abs();
        assert!(distance > 0.5 || edge > 128, "the rim is missing at ({x}, {y})");
        assert!(distance < 3.0 || edge == 0, "there is a false edge at ({x}, {y})");
    }
    Ok(())
}

fn main() -> ExitCode {
    println!("Running on the {}.", if offload::gpu_count() > 0 { "GPU" } else { "CPU" });
    let outcome = match &std::env::args_os().skip(1).map(PathBuf::from).collect::<Vec<_>>()[..] {
        [] => filter_a_disc(1280, 720),
        [input, output] => filter_file(input, output),
        _ => Err("usage: filter_image [INPUT.png OUTPUT.png]".into()),
    };
    outcome.inspect_err(|error| eprintln!("{error}")).map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
}

#[test]
fn the_edge_of_a_disc_is_its_rim() -> Result<(), Box<dyn Error>> {
    filter_a_disc(48, 30)
}

#[test]
fn a_bad_input_is_named() {
    let (manifest, nowhere) = (concat!(env!("CARGO_MANIFEST_DIR"), "/Cargo.toml"), "no/such/folder.png");
    for (input, fault) in [(nowhere, "cannot read"), (manifest, "cannot filter")] {
        let message = filter_file(input.as_ref(), nowhere.as_ref()).unwrap_err().to_string();
        assert!(message.starts_with(&format!("{fault} {input}")), "{message}");
    }
}
