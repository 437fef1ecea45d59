/* Fills a database in memory, and queries and changes it. */
#include <stdio.h>

#include "sqlite3.h"

static const char *const statements[] = {
    "create table item(id integer primary key, name text, price real, kind int, data blob)",
    "create table kind(id integer primary key, label text unique)",
    "with recursive n(i) as (select 1 union all select i + 1 from n where i < 3000)"
    " insert into item select i, printf('item %x', i * 2654435761 % 100003), i * 37 % 1000 / 8.0,"
    " i * i % 23, zeroblob(i % 300) from n",
    "insert into kind select distinct kind, 'kind ' || kind from item",
    "create index by_name on item(name collate nocase)",
    "create index by_kind on item(kind, price desc)",
    "select label, count(*), sum(price), avg(length(data)), max(name) from item"
    " join kind on kind.id = item.kind group by label having count(*) > 1 order by 3 desc",
    "select name, rank() over (partition by kind order by price) r from item order by r desc, name limit 20",
    "select count(*) from item where name like '%a%f%' or name glob '*[0-3]'",
    "create table log(id, old, new)",
    "create trigger note after update on item begin insert into log values (new.id, old.price, new.price); end",
    "begin; update item set price = round(price * 1.07, 2) where kind % 2; delete from item where id % 5 = 0; commit",
    "begin; delete from item; rollback",
    "select count(*), total(new - old), min(id), 9223372036854775807 / max(id) from log",
    "select json_group_array(json_object('n', name, 'p', price)) from (select * from item order by name limit 5)",
    "select date('2000-02-28', '+400 days'), hex(substr(upper('straße'), 2)), 1e300 * 1e10, -7 % 3, 1.0 / 3",
    "select id from item a where price > (select avg(price) * 1.9 from item b where b.kind = a.kind) and id < 200",
    "alter table item add column note text default 'none'; analyze; pragma integrity_check",
};

static int print(void *unused, int count, char **values, char **names) {
    for (int column = 0; column < count; column++)
        printf("%s%c", values[column] ? values[column] : "null", column + 1 < count ? '|' : '\n');
    return 0;
}

int main(void) {
    sqlite3 *database;
    if (sqlite3_open(":memory:", &database) || sqlite3_exec(database, "pragma temp_store = memory", 0, 0, 0))
        return 1;
    for (unsigned index = 0; index < sizeof statements / sizeof *statements; index++) {
        if (sqlite3_exec(database, statements[index], print, 0, 0)) {
            fprintf(stderr, "%s\n", sqlite3_errmsg(database));
            return 1;
        }
    }
    return sqlite3_close(database);
}
