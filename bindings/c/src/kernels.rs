//! The kernels to link: all, or those of the operators that `FLATLING_OPERATORS` lists when the library is built.

use flatling_runtime::Kernel;
use flatling_runtime::kernels::ALL;

/// Names, separated by commas.
const LISTED: &[u8] = match option_env!("FLATLING_OPERATORS") {
    Some(names) => names.as_bytes(),
    None => &[],
};

#[allow(long_running_const_eval, reason = "a long list is compared with every kernel")]
#[expect(clippy::large_const_arrays, reason = "it exists only while compiling")]
const CHOSEN: ([Kernel; ALL.len()], usize) = {
    let mut rest = LISTED;
    while !rest.is_empty() {
        let (name, mut index) = (take_name(&mut rest), 0);
        while index < ALL.len() && !implements(&ALL[index], name) {
            index += 1;
        }
        assert!(index < ALL.len(), "FLATLING_OPERATORS has a name that docs/operators.md does not list");
    }
    let (mut chosen, mut count, mut index) = ([ALL[0]; ALL.len()], 0, 0);
    while index < ALL.len() {
        if is_listed(&ALL[index]) {
            chosen[count] = ALL[index];
            count += 1;
        }
        index += 1;
    }
    (chosen, count)
};

pub static KERNELS: [Kernel; CHOSEN.1] = *CHOSEN.0.first_chunk().unwrap();

const fn is_listed(kernel: &Kernel) -> bool {
    let (mut rest, mut is_found) = (LISTED, LISTED.is_empty());
    while !rest.is_empty() && !is_found {
        is_found = implements(kernel, take_name(&mut rest));
    }
    is_found
}

const fn implements(kernel: &Kernel, name: &[u8]) -> bool {
    let own = match kernel.custom_name() {
        Some(custom) => custom,
        None => kernel.operator().name(),
    };
    own.as_bytes().eq_ignore_ascii_case(name)
}

const fn take_name<'a>(list: &mut &'a [u8]) -> &'a [u8] {
    let mut len = 0;
    while len < list.len() && list[len] != b',' {
        len += 1;
    }
    let name = list.split_at(len).0;
    *list = if len < list.len() { list.split_at(len + 1).1 } else { &[] };
    name.trim_ascii()
}
