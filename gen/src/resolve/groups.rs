//! Flattens groups: gives each instruction every statement that applies to it, outermost first.

use std::sync::Arc;

use indexmap::IndexMap;
use isagen_runtime::SpaceId;

use super::Lowering;
use crate::syntax::MAX_NESTING;
use crate::syntax::tree::{Definitions, Member, MemberKind, Statement, StatementKind};

/// An instruction or an alias with all that it inherits.
#[derive(Clone)]
pub(super) struct FlatInstruction<'t> {
    pub member: &'t Member,
    /// The bodies that apply to it, outermost first.
    pub bodies: Vec<&'t [Statement]>,
    pub groups: Vec<&'t Member>,
    pub docs: Vec<Arc<str>>,
    pub space: SpaceId,
}

/// The named groups and spaces, each after the groups around it.
pub(super) type Named<'t> = IndexMap<&'t str, Vec<&'t Member>>;

fn walk<'t>(
    members: &'t [Member],
    around: &mut Vec<&'t Member>,
    visit: &mut impl FnMut(&[&'t Member]),
) {
    for member in members {
        around.push(member);
        visit(around);
        walk(&member.members, around, visit);
        around.pop();
    }
}

impl Lowering<'_> {
    /// The instructions and aliases in the order of their names, and the named groups.
    pub(super) fn flatten<'t>(
        &mut self,
        definitions: &'t Definitions,
    ) -> (Vec<FlatInstruction<'t>>, Named<'t>) {
        let (mut instructions, mut groups) = (Vec::new(), Vec::new());
        walk(
            &definitions.members,
            &mut Vec::new(),
            &mut |path| match path[path.len() - 1] {
                Member {
                    kind: MemberKind::Inst | MemberKind::Alias,
                    ..
                } => instructions.push(path.to_vec()),
                group if !group.name.text.is_empty() => groups.push(path.to_vec()),
                _ => {}
            },
        );
        let last = |path: &Vec<&'t Member>| path[path.len() - 1];
        let groups = self.sorted("group", &groups, |path| &path[path.len() - 1].name);
        let named: Named<'t> = groups
            .iter()
            .map(|&path| (last(path).name.text.as_str(), path.clone()))
            .collect();
        let mut spaces: Vec<_> = named
            .values()
            .map(last)
            .filter(|it| it.kind == MemberKind::Space)
            .collect();
        self.at_most(255, "spaces", &mut spaces, |space| &space.name);
        self.model.spaces = vec![String::new()];
        self.model
            .spaces
            .extend(spaces.iter().map(|space| space.name.text.clone()));

        let instructions = self.sorted("instruction", &instructions, |path| {
            &path[path.len() - 1].name
        });
        let flats = instructions.into_iter().map(|path| {
            let space = path.iter().rfind(|it| it.kind == MemberKind::Space);
            let space = space.and_then(|space| {
                self.model
                    .spaces
                    .iter()
                    .position(|it| *it == space.name.text)
            });
            let docs = path[..path.len() - 1]
                .iter()
                .filter(|it| !it.doc.is_empty());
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

    /// Adds `body` to `flat`, after the groups that it is `like`.
    pub(super) fn add_body<'t>(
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
                    None => {
                        self.report
                            .unknown(name.place, "group", &name.text, named.keys().copied())
                    }
                }
                self.failed.insert(flat.member.name.text.clone());
            }
        }
        flat.bodies.push(body);
    }
}
