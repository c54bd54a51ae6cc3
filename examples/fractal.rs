//! Draws a Julia set, lit as if in relief, and writes it as a PNG picture.
//!
//! `cargo run --release --example fractal -- [file]`

use offload::offload;
use std::error::Error;
use std::ops::{Add, Mul};
use std::time::Instant;

/// Samples along each side of a pixel.
const SAMPLES: usize = 3;

#[derive(Clone, Copy)]
struct Complex(f64, f64);

impl Add for Complex {
    type Output = Self;
    fn add(self, other: Self) -> Self {
        Self(self.0 + other.0, self.1 + other.1)
    }
}

impl Mul for Complex {
    type Output = Self;
    fn mul(self, other: Self) -> Self {
        Self(self.0 * other.0 - self.1 * other.1, self.0 * other.1 + self.1 * other.0)
    }
}

impl Complex {
    fn norm_squared(self) -> f64 {
        self.0 * self.0 + self.1 * self.1
    }
}

/// Runs from midnight blue through teal and gold to white as `t` goes from 0 to 1.
fn palette(t: f64) -> [f64; 3] {
    const STOPS: [[f64; 3]; 6] =
        [[0.02, 0.03, 0.1], [0.05, 0.2, 0.45], [0.1, 0.65, 0.7], [1.0, 0.85, 0.45], [0.95, 0.35, 0.15], [1.0; 3]];
    let place = t.clamp(0.0, 0.999) * (STOPS.len() - 1) as f64;
    let (from, to) = (STOPS[place as usize], STOPS[place as usize + 1]);
    std::array::from_fn(|channel| from[channel] + place.fract() * (to[channel] - from[channel]))
}

/// The hue follows how long `z` takes to escape, and the light follows the direction in which it leaves.
fn colour(mut z: Complex) -> [f64; 3] {
    let mut slope = Complex(1.0, 0.0);
    for step in 0..600 {
        (z, slope) = (z * z + Complex(-0.7885, 0.1465), (z + z) * slope);
        if z.norm_squared() > 1e6 {
            let time = f64::from(step) + 3.0 - z.norm_squared().log2().log2();
            let normal = z * Complex(slope.0, -slope.1);
            let light = 0.8 + 0.2 * (normal.1 - normal.0) / (normal.norm_squared() + 1e-300).sqrt();
            return palette((time / 260.0).max(0.0).powf(0.7)).map(|channel| channel * light);
        }
    }
    [1.0; 3]
}

#[derive(Clone, Copy)]
struct Canvas {
    width: usize,
    height: usize,
}

#[offload]
impl Canvas {
    fn pixel(self, row: usize, col: usize) -> [u8; 3] {
        let scale = 3.4 / self.width as f64;
        let mut sum = [0.0; 3];
        for sample in 0..SAMPLES * SAMPLES {
            let x = col as f64 + (sample % SAMPLES) as f64 / SAMPLES as f64 - self.width as f64 / 2.0;
            let y = row as f64 + (sample / SAMPLES) as f64 / SAMPLES as f64 - self.height as f64 / 2.0;
            for (sum, channel) in sum.iter_mut().zip(colour(Complex(x * scale, -y * scale))) {
                *sum += channel;
            }
        }
        sum.map(|sum| (255.0 * sum / (SAMPLES * SAMPLES) as f64) as u8)
    }

    fn draw(self) -> Vec<[u8; 3]> {
        let mut pixels = vec![[0; 3]; self.width * self.height];
        #[target(collapse(2))]
        for row in 0..self.height {
            for col in 0..self.width {
                pixels[row * self.width + col] = self.pixel(row, col);
            }
        }
        pixels
    }

    /// Compares some pixels with the host's. The last bits of a logarithm may differ, and so a channel by one.
    fn check(self, pixels: &[[u8; 3]]) {
        for (at, got) in pixels.iter().enumerate().step_by(97) {
            let want = self.pixel(at / self.width, at % self.width);
            assert!(got.iter().zip(want).all(|(got, want)| got.abs_diff(want) <= 1), "pixel {at} is wrong");
        }
    }

    fn encode(self, pixels: &[[u8; 3]]) -> Result<Vec<u8>, png::EncodingError> {
        let mut file = Vec::new();
        let mut encoder = png::Encoder::new(&mut file, self.width as u32, self.height as u32);
        encoder.set_color(png::ColorType::Rgb);
        let mut writer = encoder.write_header()?;
        writer.write_image_data(pixels.as_flattened())?;
        writer.finish()?;
        Ok(file)
    }
}

fn main() -> Result<(), Box<dyn Error>> {
    println!("Running on the {}.", if offload::gpu_count() > 0 { "GPU" } else { "CPU" });
    let path = std::env::args().nth(1).unwrap_or("fractal.png".into());
    let canvas = Canvas { width: 720, height: 400 };

    let start = Instant::now();
    let pixels = canvas.draw();
    let elapsed = start.elapsed();
    canvas.check(&pixels);

    std::fs::write(&path, canvas.encode(&pixels)?).map_err(|error| format!("cannot write {path}: {error}"))?;
    println!("Drew {} × {} pixels in {elapsed:.2?}, and wrote {path}.", canvas.width, canvas.height);
    Ok(())
}

#[test]
fn the_file_holds_the_hosts_picture() -> Result<(), Box<dyn Error>> {
    let canvas = Canvas { width: 72, height: 40 };
    let file = canvas.encode(&canvas.draw())?;
    let mut decoded = vec![[0; 3]; 72 * 40];
    png::Decoder::new(std::io::Cursor::new(file)).read_info()?.next_frame(decoded.as_flattened_mut())?;
    canvas.check(&decoded);
    Ok(())
}
