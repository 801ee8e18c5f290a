//! Every change to a kernel's PTX after rustc has written it.
//!
//! The source asks for each change by name. An undefined function `mathblocks_link_NAME` is a *link*, to
//! be bound to a real one. A line that starts with `//` and no space is a *hint*:
//!
//! | hint | asks for |
//! | --- | --- |
//! | `//link_NAME REGISTER...` | generated code in its place, since `ptxas` inlines no call |
//! | `//registers COUNT` | at least so many registers for each thread of any kernel that holds it |
//! | `//sm_90 INSTRUCTION` | that instruction, on compute capability 9.0 only |
//!
//! A change that finds no place, and a link or a hint that is left over, is an error.

use crate::compiler::TARGET;
use crate::{Error, Module};

/// Starts the name of every link.
pub(crate) const LINK: &str = "mathblocks_link_";
/// All that a thread can have.
const ALL_REGISTERS: u32 = 255;

/// A module with one kernel, on its way to a device.
#[derive(Clone, Debug)]
pub struct KernelPtx {
    name: String,
    text: String,
}

/// The name and the arguments of the hint on this line.
fn hint(line: &str) -> Option<(&str, &str)> {
    let hint = line.trim().strip_prefix("//").filter(|rest| rest.starts_with(char::is_alphabetic))?;
    Some(hint.split_once(char::is_whitespace).unwrap_or((hint, "")))
}

impl KernelPtx {
    /// With this limit, four blocks fit a multiprocessor, which hides more latency than the spills cost.
    pub const USUAL_REGISTERS: u32 = 128;

    /// The module `text`, which defines the kernel `name`.
    pub fn new(name: &str, text: String) -> Self {
        Self { name: name.into(), text }
    }

    /// The kernel's name.
    pub fn name(&self) -> &str {
        &self.name
    }

    fn mismatch(&self, problem: String) -> Error {
        Error::Rewrite { kernel: self.name.clone(), problem }
    }

    /// Makes the calls of `mathblocks_link_{link}` call `function`.
    ///
    /// # Errors
    /// If there is no such call.
    pub fn bind(&mut self, link: &str, function: &str) -> Result<(), Error> {
        // Only a call puts a comma after a function's name.
        let call = format!("{LINK}{link},");
        if !self.text.contains(&call) {
            return Err(self.mismatch(format!("nothing calls `{LINK}{link}`")));
        }
        self.text = self.text.replace(&call, &format!("{function},"));
        Ok(())
    }

    /// Replaces each hint `mark`, such as `//link_terms`, with `code`, in which `#k#` names the hint's k-th register.
    ///
    /// # Errors
    /// If there is no such hint, or it lacks a register that the code names.
    pub fn expand(&mut self, mark: &str, code: &str) -> Result<(), Error> {
        let mut expanded = String::with_capacity(self.text.len());
        let mut found = false;
        for line in self.text.split_inclusive('\n') {
            let Some((_, registers)) = hint(line).filter(|(name, _)| mark.strip_prefix("//") == Some(name))
            else {
                expanded += line;
                continue;
            };
            found = true;
            let registers: Vec<_> = registers.split_whitespace().collect();
            expanded += " {\n";
            for (position, piece) in code.split('#').enumerate() {
                let register = || piece.parse().ok().and_then(|k: usize| registers.get(k).copied());
                let missing = || self.mismatch(format!("`{mark}` has no register `#{piece}#`"));
                expanded += if position % 2 == 0 { piece } else { register().ok_or_else(missing)? };
            }
            expanded += " }\n";
        }
        if !found {
            return Err(self.mismatch(format!("there is no `{mark}`")));
        }
        self.text = expanded;
        Ok(())
    }

    /// The text for a device of this compute capability. A thread gets so many `registers`, or what a hint asks for
    /// if that is more.
    ///
    /// # Errors
    /// If a link is unbound, a hint is unknown or not expanded, or the module is not as rustc writes it.
    pub fn finish(&self, mut registers: u32, compute_capability: (u32, u32)) -> Result<String, Error> {
        let mut text = String::with_capacity(self.text.len() + 16);
        let mut uses_sm_90 = false;
        for line in self.text.split_inclusive('\n') {
            let unfit = |what| self.mismatch(format!("{what}: `{}`", line.trim()));
            match hint(line) {
                Some(("registers", count)) => {
                    let count = count.trim().parse().ok().filter(|&count| count <= ALL_REGISTERS);
                    registers = registers.max(count.ok_or_else(|| unfit("not a count of registers"))?);
                }
                // The matrix unit's bits have been checked on this architecture only.
                Some(("sm_90", instruction)) if compute_capability == (9, 0) => {
                    uses_sm_90 = true;
                    text.extend([instruction, "\n"]);
                }
                Some(("sm_90", _)) => {}
                Some(_) => return Err(unfit("a hint is left over")),
                None if line.contains(LINK) => return Err(unfit("a link is unbound")),
                None => text += line,
            }
        }
        if uses_sm_90 {
            self.replace_directive(&mut text, ".version 7.0\n", ".version 7.8\n")?;
            self.replace_directive(&mut text, &format!(".target {TARGET}\n"), ".target sm_90\n")?;
        }
        let body = text
            .find(&format!(".entry {}(", self.name))
            .and_then(|entry| Some(entry + text[entry..].find("\n{")?))
            .ok_or_else(|| self.mismatch("the module does not define it".into()))?;
        if registers < ALL_REGISTERS {
            text.insert_str(body, &format!("\n.maxnreg {registers}"));
        }
        Ok(text)
    }

    fn replace_directive(&self, text: &mut String, old: &str, new: &str) -> Result<(), Error> {
        let start = text.find(old).ok_or_else(|| self.mismatch(format!("there is no `{}`", old.trim())))?;
        text.replace_range(start..start + old.len(), new);
        Ok(())
    }
}

impl Module<'_> {
    /// A function's body as a block that reads the registers `arguments` and writes `result`, all of 64 bits. The
    /// body's own registers and labels are local to the block. It is `None` for a function that must be called,
    /// because it needs a frame or parts of its arguments.
    pub fn inlined(&self, function: &str, result: &str, arguments: &[String]) -> Option<String> {
        let (_, body) = self.definition(function)?.trim_end().strip_suffix('}')?.split_once("\n{")?;
        let parameter = format!("[{function}_param_");
        let mut block = String::from(" {\n");
        for line in body.lines().map(str::trim).filter(|line| !line.is_empty()) {
            if let Some((load, number)) = line.split_once(&parameter) {
                let argument = arguments.get(number.strip_suffix("];")?.parse::<usize>().ok()?)?;
                block += &format!("mov.b64{}{argument};\n", load.strip_prefix("ld.param.b64")?);
            } else if let Some((store, word)) = line.split_once("[func_retval0]") {
                block += &format!("mov.b64{}{result}{word}\n", store.strip_prefix("st.param.b64")?);
            } else if [".local", "func_retval0", "_param_"].iter().any(|word| line.contains(word)) {
                return None;
            } else {
                block += &format!(" {}\n", line.replace("ret;", "bra RETURNED;"));
            }
        }
        Some(block + "RETURNED:\n }\n")
    }
}
