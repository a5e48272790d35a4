//! The lines of the HSA kernel section. Most writers share a version number, so shape alone
//! tells their layouts apart.

use super::words::{Parsed, Words, expected, handle, number};
use crate::session::{Contents, Dispatch, Names, PACKET_TYPE_PREFIX, Packet};
use crate::syntax::{self, unescape};

const DISPATCH: &str = "HSA_PACKET_TYPE_KERNEL_DISPATCH";

pub fn packet(line: &str, names: &mut Names) -> Parsed<Packet> {
    // A demangled name may mention a packet type too, but not after an agent and two numbers.
    let packet_type = line.match_indices(PACKET_TYPE_PREFIX).find(|&(at, _)| {
        let is_in_tail = |c: char| c.is_ascii_digit() || c.is_ascii_whitespace();
        line[..at].trim_end_matches(is_in_tail).ends_with('}')
    });
    let (head, contents) = match packet_type {
        Some((at, _)) => (&line[..at], Some(contents(Words(&line[at..]), names)?)),
        None => (line, None),
    };
    let (head, agent, tail) = (head.rsplit_once('}'))
        .and_then(|(head, tail)| {
            head.rsplit_once('{')
                .map(|(before, inside)| (before, inside, tail))
        })
        .ok_or("the agent's handle, such as {123}, is missing")?;
    syntax::agent(agent).ok_or_else(|| expected("the agent's handle", agent))?;

    let mut head = Words(head);
    let dispatch = match &contents {
        Some(contents) if &*contents.kind != DISPATCH => None,
        _ => Some(dispatch(&mut head, names)?),
    };
    let mut tail = Words(tail);
    let (queue_id, queue_handle, agent_index) = match (tail.word(), tail.word()) {
        (queue, "") if contents.is_none() => (None, Some(queue), None),
        (index, queue) if contents.is_none() && is_pointer(queue) => {
            (Some(index), Some(queue), None)
        }
        (id, agent) => (Some(id), None, Some(agent)),
    };
    tail.finish()?;
    let queue_handle = queue_handle.map(|word| handle("the queue's handle", word));
    Ok(Packet {
        dispatch,
        agent_name: names.get(&unescape(head.rest().trim_ascii_end())),
        agent: names.get(agent),
        queue_id: (queue_id.map(|word| number("the queue's number", word))).transpose()?,
        agent_index: (agent_index.map(|word| number("the agent's index", word))).transpose()?,
        queue_handle: queue_handle.transpose()?.map(|word| names.get(word)),
        contents,
    })
}

/// Tells a pointer from an agent's index. A pointer of decimal digits alone has eight or more.
fn is_pointer(word: &str) -> bool {
    syntax::is_handle(word) && (syntax::decimal(word).is_none() || word.len() >= 8)
}

/// A demangled name has spaces, so it lasts until a handle and two times follow.
fn dispatch(words: &mut Words, names: &mut Names) -> Parsed<Dispatch> {
    let line = words.rest();
    words.word();
    let after_first_word = *words;
    loop {
        let name = &line[..line.len() - words.0.len()];
        let word = words.word();
        if word.is_empty() {
            break;
        }
        let mut rest = *words;
        if syntax::is_handle(word)
            && let Ok(times) = rest.device_times()
        {
            *words = rest;
            return Ok(Dispatch {
                name: names.get(&unescape(name)),
                handle: names.get(word),
                times,
            });
        }
    }
    let what = "the kernel's handle, start time and end time after its name";
    Err(expected(what, after_first_word.rest().trim_ascii_end()))
}

fn contents(mut words: Words, names: &mut Names) -> Parsed<Contents> {
    let kind = words.word();
    let id = words.number("the packet's number")?;
    let fields = words.rest();
    let count = |brace| fields.bytes().filter(|&byte| byte == brace).count();
    if syntax::members(fields).is_none() || count(b'{') != count(b'}') {
        return Err(expected("the packet's fields in braces", fields));
    }
    if kind == DISPATCH && syntax::packet_sizes(fields).is_none() {
        return Err(expected("a packet with workgroup and grid sizes", fields));
    }
    Ok(Contents {
        kind: names.get(kind),
        id,
        fields: fields.into(),
    })
}
