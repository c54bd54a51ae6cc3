//! Versions of a kernel that take one more parameter. The runtime derives them from its PTX when it loads them, so
//! they cost no build time, and leave the plain kernel as fast as it is.

mod parcel;
mod share;

pub(crate) use parcel::Parcel;
pub(crate) use share::Share;

/// What a loaded kernel takes after its own parameters.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Version {
    /// Nothing.
    Plain,
    /// Small arrays, up to 512 bytes.
    HalfParcel,
    /// Small arrays, up to 1,024 bytes.
    Parcel,
    /// The part of the grid that it runs.
    Share,
}

impl Version {
    pub(crate) const COUNT: usize = Self::Share as usize + 1;

    /// The bytes that its parcel holds, if it takes one.
    pub(crate) fn capacity(self) -> Option<usize> {
        match self {
            Self::HalfParcel => Some(Parcel::MOST / 2),
            Self::Parcel => Some(Parcel::MOST),
            Self::Plain | Self::Share => None,
        }
    }

    /// This version of the module `plain`. `None` if it can have none.
    pub fn derive(self, plain: &str) -> Option<String> {
        match (self, self.capacity()) {
            (_, Some(capacity)) => parcel::add(plain, capacity),
            (Self::Share, _) => share::add(plain),
            _ => Some(plain.to_owned()),
        }
    }
}

/// Gives a module's kernel a last parameter, and the body that `rewrite` makes of its own.
fn extend(ptx: &str, parameter: &str, rewrite: impl FnOnce(&str) -> String) -> Option<String> {
    let after = |start: usize, text: &str| Some(start + ptx[start..].find(text)?);
    let parameters_end = after(after(0, ".entry ")?, ")")?;
    let start = after(parameters_end, "{")? + 1;
    let end = start + closing_brace(&ptx[start..])?;
    let (head, directives, tail) = (ptx[..parameters_end].trim_end(), &ptx[parameters_end..start], &ptx[end..]);
    Some(format!("{head},\n\t{parameter}\n{directives}\n{}{tail}", rewrite(&ptx[start..end])))
}

fn closing_brace(text: &str) -> Option<usize> {
    let mut depth = 1;
    text.bytes().position(|byte| {
        depth += i32::from(byte == b'{') - i32::from(byte == b'}');
        depth == 0
    })
}

#[cfg(test)]
mod tests {
    use super::Version;

    fn function(name: &str) -> String {
        format!(".func {name}()\n{{\n\tld.global.nc.b32 %r1, [%rd1];\n\tret;\n}}\n")
    }

    fn module(body: &str) -> String {
        format!("{}.visible .entry k(\n\t.param .u64 p\n)\n{{\n{body}}}\n{}", function("before"), function("after"))
    }

    #[test]
    fn only_the_kernels_returns_lead_to_sending_its_parcel() {
        let ptx = Version::HalfParcel.derive(&module("\t@%p1 ret;\n\t{\n\tcall no_ret;\n\t}\n\tret;\n")).unwrap();
        assert!(ptx.starts_with(&function("before").replace(".nc", "")));
        assert!(ptx.ends_with(&function("after").replace(".nc", "")));
        assert!(ptx.contains("p,\n\t.param .align 16 .b8 offload_parcel[544]\n)"));
        assert!(ptx.contains("@%p1 bra $offload_send;\n\t{\n\tcall no_ret;\n\t}\n\tbra $offload_send;\n"));
        assert_eq!(Version::Parcel.derive(&function("alone")), None);
    }

    #[test]
    fn a_share_sees_only_the_whole_grid() {
        let ptx = Version::Share.derive(&module("mov.u32 %r1, %ctaid.y;\nmov.u32 %r2, %nctaid.x;\n")).unwrap();
        assert!(ptx.contains("mov.u32 %r1, %offload_block_y;\nmov.u32 %r2, %offload_blocks_x;\n"));
        assert_eq!(Version::Share.derive(&module("").replace("ret;", "mov.u32 %r1, %ctaid.x;")), None);
    }
}
