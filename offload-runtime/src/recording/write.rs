//! Writes a recording, whole or not at all.

use super::checksum::checksum;
use super::encoding::Section;
use super::{FRAME_BYTES, HEADER_BYTES, MAGIC, Recording, VERSION};
use std::fs::{self, File};
use std::io::{self, BufWriter, ErrorKind, Seek, SeekFrom, Write};
use std::path::Path;

impl Recording {
    /// Makes a new file in `folder`, and never replaces one.
    pub(crate) fn save(&self, folder: &Path) -> io::Result<()> {
        fs::create_dir_all(folder)?;
        let source = Path::new(&self.about.file).file_stem().unwrap_or_default().display();
        let stem = format!("{source}-{}-{}", self.about.line, self.about.launch);
        for copy in 1.. {
            let name = if copy == 1 { format!("{stem}.offload") } else { format!("{stem}.{copy}.offload") };
            let (path, partial) = (folder.join(&name), folder.join(name + ".partial"));
            // Whoever has made the partial file owns the name, since processes may share the folder.
            let file = match File::create_new(&partial) {
                Err(error) if error.kind() == ErrorKind::AlreadyExists => continue,
                file => file?,
            };
            let saved = (!path.exists()).then(|| self.write(file).and_then(|()| fs::rename(&partial, &path)));
            if !matches!(saved, Some(Ok(()))) {
                // The error that led here says more than this one could.
                let _ = fs::remove_file(&partial);
            }
            if let Some(result) = saved {
                return result;
            }
        }
        unreachable!("a folder has room for only so many names")
    }

    fn write(&self, file: File) -> io::Result<()> {
        let mut writer = Writer { file: BufWriter::new(file), len: HEADER_BYTES };
        writer.file.write_all(&[&MAGIC[..], &VERSION.to_le_bytes(), &[0; 8]].concat())?;
        writer.sections([&self.about])?;
        writer.sections([&self.program])?;
        writer.sections(&self.memories)?;
        writer.sections(&self.steps)?;
        writer.sections(&self.results)?;
        writer.sections(&self.planning)?;
        let Writer { mut file, len } = writer;
        file.seek(SeekFrom::Start(HEADER_BYTES - 8))?;
        file.write_all(&len.to_le_bytes())?;
        // A network file system may tell of a full disk only now.
        file.into_inner()?.sync_data()
    }
}

struct Writer {
    file: BufWriter<File>,
    len: u64,
}

impl Writer {
    fn sections<'a, S: Section + 'a>(&mut self, sections: impl IntoIterator<Item = &'a S>) -> io::Result<()> {
        for section in sections {
            let mut contents = Vec::new();
            section.write(&mut contents);
            let len = contents.len() as u64;
            for part in [&S::TAG[..], &len.to_le_bytes(), &contents, &checksum(S::TAG, &contents).to_le_bytes()] {
                self.file.write_all(part)?;
            }
            self.len += FRAME_BYTES + len;
        }
        Ok(())
    }
}
