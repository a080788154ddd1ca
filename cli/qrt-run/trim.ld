/* What a static qrt-run can leave out of glibc, about 110 KB. */

/* pthread_create brings in the whole DNS resolver, and nothing here looks up a name. */
__res_vinit = abort;
__resolv_conf_load = abort;

/* Nothing unwinds: no thread is cancelled, and each ends by returning. */
SECTIONS { /DISCARD/ : { *libc.a:*(.eh_frame .gcc_except_table*) } } INSERT BEFORE .text;
