//! Checks that each `directive` record stands for a directive that the assembler has.

use isagen_gen::Description;
use isagen_gen::syntax::diagnostic::Report;
use isagen_runtime::Target;

pub fn check(description: &Description, report: &mut Report) {
    let tables = description.object_tables();
    for record in description.model.records("directive") {
        let name = record.name.as_ref().map_or("", |it| &it.text);
        let means = tables.meaning(tables.directives, name.as_bytes());
        let field = record.fields.iter().find(|it| it.key.text == "means");
        if let Some((means, field)) = means.zip(field)
            && !means.is_empty()
            && !isagen_asm::is_built_in_directive(means)
        {
            let message = format!("the assembler has no directive `.{means}`");
            let hint =
                "name a built-in one, such as `2byte`; with the setting `cell`, `word` is one cell";
            report.error(field.value.place(), message).hint(hint);
        }
    }
}
