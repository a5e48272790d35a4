//! What a trace calls the things of an `.atp` file. Each is written here and read back beside it.

use std::borrow::Cow;
use std::rc::Rc;

use stagelight_format::timeline::Argument;

use super::session::{
    Api, Call, Command, Contents, Dispatch, Kernel, Name, Names, Packet, Signature, Source, Times,
    Title, Work,
};
use super::syntax;

pub const HEADER_CATEGORY: &str = "atp.header";
pub const MARKER_CATEGORY: &str = "atp.marker";
/// This category is for the kernel section's lines that have no time.
pub const PACKET_CATEGORY: &str = "atp.packet";

pub fn category(api: Api) -> &'static str {
    match api {
        Api::Hsa => "atp.hsa",
        Api::OpenCl => "atp.opencl",
    }
}

/// The arguments of a slice, or the extra data of a stage, on their way out.
#[derive(Default)]
pub struct Notes<'a>(pub Vec<(&'a str, Argument<'a>)>);

/// Holds the arguments of a slice that is being read back. A stage has its numbers as text.
pub struct Found<'a>(pub Vec<(&'a str, Argument<'a>)>);

/// The error says what is wrong with the slice.
pub type Recovered<T> = Result<T, String>;

impl<'a> Notes<'a> {
    pub fn text(&mut self, name: &'a str, text: impl Into<Cow<'a, str>>) {
        self.0.push((name, Argument::Text(text.into())));
    }

    pub fn number(&mut self, name: &'a str, number: impl Into<u64>) {
        self.0.push((name, Argument::Number(number.into())));
    }

    pub fn any_text(&mut self, name: &'a str, text: Option<&'a str>) {
        text.into_iter().for_each(|text| self.text(name, text));
    }

    pub fn any_number(&mut self, name: &'a str, number: Option<u64>) {
        number
            .into_iter()
            .for_each(|number| self.number(name, number));
    }

    pub fn call(&mut self, call: &'a Call) {
        if let Some(signature) = &call.signature {
            self.text("arguments", &*signature.arguments);
            self.any_text("result", signature.result.as_deref());
            self.any_text("comment", signature.comment.as_deref());
        }
        if let Some(source) = &call.source {
            self.text("caller", &*source.caller);
            if let Some((line, file)) = &source.line_and_file {
                self.text("file", &**file);
                self.number("line", *line);
            }
        }
        self.number("api_id", call.id);
    }

    /// Notes the times for work that gets no stage.
    pub fn unusable_times(&mut self, times: Times) {
        self.number("device_start", times.start);
        self.number("device_end", times.end);
    }

    pub fn command(&mut self, command: &'a Command) {
        self.text("command", &*command.name);
        self.number("command_id", command.id);
        self.number("queued", command.queued);
        self.number("submitted", command.submitted);
        self.number("queue_number", command.queue_id);
        self.text("queue_handle", &*command.queue_handle);
        self.number("context_number", command.context_id);
        self.text("context_handle", &*command.context_handle);
        self.text("device", &*command.device);
        self.any_number("bytes", command.bytes);
        if let Some(kernel) = &command.kernel {
            self.text("kernel", &*kernel.name);
            self.text("kernel_handle", &*kernel.handle);
            for (name, size) in [
                ("global_size", &kernel.global),
                ("local_size", &kernel.local),
            ] {
                if !size.is_empty() {
                    self.text(name, syntax::join(size, "x"));
                }
            }
        }
    }

    pub fn packet(&mut self, packet: &'a Packet) {
        self.any_text(
            "kernel_handle",
            packet.dispatch.as_ref().map(|dispatch| &*dispatch.handle),
        );
        self.text("agent", &*packet.agent_name);
        self.text("agent_handle", &*packet.agent);
        self.any_number("agent_index", packet.agent_index);
        self.any_number("queue_number", packet.queue_id);
        self.any_text("queue_handle", packet.queue_handle.as_deref());
        if let Some(contents) = &packet.contents {
            self.text("packet_type", &*contents.kind);
            self.number("packet_id", contents.id);
            self.text("packet", &*contents.fields);
        }
    }

    /// Notes the title with which a marker began, if its end gave it another.
    pub fn first_title(&mut self, title: &'a Title) {
        self.text("begun_as", &*title.name);
        self.text("begun_in", &*title.group);
    }
}

impl Found<'_> {
    fn value(&self, name: &str) -> Option<&Argument<'_>> {
        self.0
            .iter()
            .find(|(key, _)| *key == name)
            .map(|(_, value)| value)
    }

    pub fn any_text(&self, name: &str) -> Option<&str> {
        match self.value(name)? {
            Argument::Text(text) => Some(text),
            Argument::Number(_) => None,
        }
    }

    pub fn any_number(&self, name: &str) -> Option<u64> {
        match self.value(name)? {
            Argument::Text(text) => syntax::decimal(text),
            Argument::Number(number) => Some(*number),
        }
    }

    fn any_name(&self, name: &str, names: &mut Names) -> Option<Name> {
        self.any_text(name).map(|text| names.get(text))
    }

    fn name(&self, name: &str, names: &mut Names) -> Recovered<Name> {
        self.any_name(name, names).ok_or_else(|| lacks(name))
    }

    pub fn number<T: TryFrom<u64>>(&self, name: &str) -> Recovered<T> {
        let number = self
            .any_number(name)
            .and_then(|number| number.try_into().ok());
        number.ok_or_else(|| lacks(name))
    }

    /// Reads a call without work that has a stage of its own.
    pub fn call(&self, name: &str, times: Times, names: &mut Names) -> Recovered<Call> {
        let signature = self.any_text("arguments").map(|arguments| Signature {
            result: self.any_text("result").map(Box::from),
            arguments: arguments.into(),
            comment: self.any_name("comment", names),
        });
        let source = self.any_name("caller", names).map(|caller| Source {
            caller,
            line_and_file: self.number("line").ok().zip(self.any_name("file", names)),
        });
        let work = self.unusable_times().map(|times| self.work(times, names));
        Ok(Call {
            name: names.get(name),
            id: self.number("api_id")?,
            times,
            signature,
            source: source.map(Rc::new),
            work: work.transpose()?,
        })
    }

    pub fn unusable_times(&self) -> Option<Times> {
        Some(Times {
            start: self.any_number("device_start")?,
            end: self.any_number("device_end")?,
        })
    }

    pub fn work(&self, times: Times, names: &mut Names) -> Recovered<Box<Work>> {
        let command = self.value("command").map(|_| self.command(names));
        let command = command.transpose()?;
        Ok(Box::new(Work { times, command }))
    }

    fn command(&self, names: &mut Names) -> Recovered<Command> {
        let size = |name| {
            let sides = self
                .any_text(name)
                .into_iter()
                .flat_map(|text| text.split('x'));
            (sides.map(syntax::decimal).collect::<Option<_>>()).ok_or_else(|| lacks(name))
        };
        let kernel = match self.any_name("kernel", names) {
            Some(name) => Some(Kernel {
                name,
                handle: self.name("kernel_handle", names)?,
                global: size("global_size")?,
                local: size("local_size")?,
            }),
            None => None,
        };
        Ok(Command {
            id: self.number("command_id")?,
            name: self.name("command", names)?,
            queued: self.number("queued")?,
            submitted: self.number("submitted")?,
            queue_id: self.number("queue_number")?,
            queue_handle: self.name("queue_handle", names)?,
            context_id: self.number("context_number")?,
            context_handle: self.name("context_handle", names)?,
            device: self.name("device", names)?,
            bytes: self.any_number("bytes"),
            kernel,
        })
    }

    /// `name` and `times` count only if it is a dispatch.
    pub fn packet(&self, name: &str, times: Times, names: &mut Names) -> Recovered<Packet> {
        let contents = match self.any_name("packet_type", names) {
            Some(kind) => Some(Contents {
                kind,
                id: self.number("packet_id")?,
                fields: self
                    .any_text("packet")
                    .ok_or_else(|| lacks("packet"))?
                    .into(),
            }),
            None => None,
        };
        Ok(Packet {
            dispatch: self
                .any_name("kernel_handle", names)
                .map(|handle| Dispatch {
                    name: names.get(name),
                    handle,
                    times,
                }),
            agent_name: self.name("agent", names)?,
            agent: self.name("agent_handle", names)?,
            agent_index: self.any_number("agent_index"),
            queue_id: self.any_number("queue_number"),
            queue_handle: self.any_name("queue_handle", names),
            contents,
        })
    }

    pub fn first_title(&self, names: &mut Names) -> Option<Title> {
        Some(Title {
            name: self.any_name("begun_as", names)?,
            group: self.any_name("begun_in", names)?,
        })
    }
}

fn lacks(name: &str) -> String {
    format!("lacks the argument `{name}`")
}
