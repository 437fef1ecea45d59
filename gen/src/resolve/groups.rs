//! Flattens groups: gives each instruction every statement that applies to it, outermost first.

use std::sync::Arc;

use indexmap::IndexMap;
use isagen_runtime::SpaceId;

use super::Resolver;
use super::template::Expansion;
use crate::syntax::MAX_NESTING;
use crate::syntax::tree::{Definitions, Member, MemberKind, Statement, StatementKind};

/// An instruction or an alias with all that it inherits.
#[derive(Clone)]
pub(super) struct FlatInstruction<'t> {
    pub member: &'t Member,
    /// The bodies that apply to the instruction, outermost first.
    pub bodies: Vec<&'t [Statement]>,
    /// The members whose bodies those are.
    pub groups: Vec<&'t Member>,
    /// The doc comments of the groups around the instruction.
    pub docs: Vec<Arc<str>>,
    pub space: SpaceId,
}

/// For each named group or space, the groups around it and then itself.
pub(super) type Named<'t> = IndexMap<&'t str, Vec<&'t Member>>;

/// Adds to `paths` each of `members` and each member within them, after the groups `around` it.
fn walk<'t>(members: &'t [Member], around: &[&'t Member], paths: &mut Vec<Vec<&'t Member>>) {
    for member in members {
        let path = [around, &[member]].concat();
        paths.push(path.clone());
        walk(&member.members, &path, paths);
    }
}

fn last<'t>(path: &[&'t Member]) -> &'t Member {
    path[path.len() - 1]
}

impl Resolver<'_> {
    /// The instructions and aliases in the order of their names, and the named groups.
    pub(super) fn flatten<'t>(
        &mut self,
        definitions: &'t Definitions,
    ) -> (Vec<FlatInstruction<'t>>, Named<'t>) {
        let mut paths = Vec::new();
        walk(&definitions.members, &[], &mut paths);
        paths.retain(|path| !last(path).name.text.is_empty());
        let is_group =
            |it: &&Vec<_>| matches!(last(it).kind, MemberKind::Group | MemberKind::Space);
        let (groups, instructions): (Vec<_>, Vec<_>) = paths.iter().partition(is_group);
        let groups = self
            .sorted("group", groups, |it| &last(it).name)
            .into_iter();
        let named = Named::from_iter(groups.map(|it| (last(it).name.text.as_str(), it.clone())));
        let mut spaces = Vec::from_iter(named.values().map(|it| last(it)));
        spaces.retain(|it| it.kind == MemberKind::Space);
        self.at_most(255, "spaces", &mut spaces, |space| &space.name);
        let names = spaces.iter().map(|space| space.name.text.clone());
        self.model.spaces = std::iter::once(String::new()).chain(names).collect();

        let instructions = self.sorted("instruction", instructions, |it| &last(it).name);
        let flats = instructions.into_iter().map(|path| {
            let space = path.iter().rfind(|it| it.kind == MemberKind::Space);
            let name = space.map_or("", |space| &space.name.text);
            let space = self.model.spaces.iter().position(|it| it == name);
            let around = &path[..path.len() - 1];
            let docs = around.iter().filter(|it| !it.doc.is_empty());
            let mut flat = FlatInstruction {
                member: last(path),
                bodies: Vec::new(),
                groups: Vec::new(),
                docs: docs.map(|group| group.doc.as_str().into()).collect(),
                space: SpaceId(space.unwrap_or(0) as u8),
            };
            self.inherit(path, &named, &mut flat, 0);
            flat
        });
        (flats.collect(), named)
    }

    /// Adds to `flat` the body of each member of `path` that it does not have yet.
    fn inherit<'t>(
        &mut self,
        path: &[&'t Member],
        named: &Named<'t>,
        flat: &mut FlatInstruction<'t>,
        depth: usize,
    ) {
        for &member in path {
            if !flat.groups.iter().any(|&seen| std::ptr::eq(seen, member)) {
                flat.groups.push(member);
                self.add_body(&member.statements, named, flat, depth);
            }
        }
    }

    /// The bodies of the groups that `body` is `like`, and then `body`.
    pub(super) fn with_likes<'t>(
        &mut self,
        form: &Expansion<'_, 't>,
        body: &'t [Statement],
    ) -> Vec<&'t [Statement]> {
        let mut flat = FlatInstruction {
            bodies: Vec::new(),
            groups: Vec::new(),
            docs: Vec::new(),
            ..*form.flat
        };
        self.add_body(body, &form.library.groups, &mut flat, 0);
        flat.bodies
    }

    /// `bodies`, with the body of one of its `form`s after each that has some.
    pub(super) fn with_forms<'t>(
        &mut self,
        form: &mut Expansion<'_, 't>,
        mut bodies: Vec<&'t [Statement]>,
    ) -> Option<Vec<&'t [Statement]>> {
        let mut index = 0;
        while let Some(&body) = bodies.get(index) {
            index += 1;
            let forms = Vec::from_iter(body.iter().filter_map(|it| match &it.kind {
                StatementKind::Form(name, body) => Some((name, &body[..])),
                _ => None,
            }));
            if forms.is_empty() {
                continue;
            }
            let forms = self.sorted("form", &forms, |it| it.0);
            let &(name, body) = form.choose(forms.into_iter())?;
            form.name.extend([".", &name.text]);
            let mut added = self.with_likes(form, body);
            // A group applies once, however often it is reached.
            added.retain(|&new| !bodies.iter().any(|&it| std::ptr::eq(it, new)));
            bodies.splice(index..index, added);
        }
        Some(bodies)
    }

    /// Adds `body` to `flat`, after the groups that the body is `like`.
    fn add_body<'t>(
        &mut self,
        body: &'t [Statement],
        named: &Named<'t>,
        flat: &mut FlatInstruction<'t>,
        depth: usize,
    ) {
        for statement in body {
            let StatementKind::Words(word, arguments) = &statement.kind else {
                continue;
            };
            for argument in arguments.iter().filter(|_| word.text == "like") {
                let Some(name) = argument.name() else {
                    self.expected::<()>(argument.place, "the name of a group", "like Load");
                    continue;
                };
                match named.get(name.text.as_str()) {
                    Some(_) if depth == MAX_NESTING => self.circular(name),
                    Some(path) => {
                        self.inherit(path, named, flat, depth + 1);
                        continue;
                    }
                    None => _ = self.report.refuse_name::<()>("group", name, named.keys()),
                }
                self.failed.insert(flat.member.name.text.clone());
            }
        }
        flat.bodies.push(body);
    }
}
