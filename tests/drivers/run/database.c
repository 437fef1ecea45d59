/* Adds rows to the database in a file, takes some back, and says what the file then holds. */
#include <stdio.h>

#include "sqlite3.h"

static const char work[] =
    "create table if not exists item(id integer primary key, name text);"
    "with recursive n(i) as (select 1 union all select i + 1 from n where i < 2000)"
    " insert into item(name) select printf('%.*c', i % 90, 'x') from n;"
    "pragma cache_size = 2; begin; delete from item where id % 2; rollback;"
    "delete from item where id % 7 = 0; pragma temp_store = memory; vacuum;"
    "select count(*) || ' rows, ' || sum(length(name)) || ' letters' from item;"
    "pragma integrity_check";

static int print(void *unused, int count, char **values, char **names) {
    return puts(values[0]) < 0;
}

int main(void) {
    sqlite3 *database;
    if (sqlite3_open("items.db", &database) || sqlite3_exec(database, work, print, 0, 0)) {
        fprintf(stderr, "%s\n", sqlite3_errmsg(database));
        return 1;
    }
    return sqlite3_close(database);
}
