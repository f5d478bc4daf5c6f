<clickhouse>
    <timezone>UTC</timezone>

    <merge_tree>
        <!-- Acknowledged means kept, whatever a table's own definition leaves out. -->
        <fsync_after_insert>1</fsync_after_insert>
        <fsync_part_directory>1</fsync_part_directory>
        <min_rows_to_fsync_after_merge>1</min_rows_to_fsync_after_merge>
    </merge_tree>

    <!-- Logs quote queries, and so would keep a run's key after the run is erased. -->
    <logger>
        <level>fatal</level>
    </logger>
    <query_log remove="remove"/>
    <query_thread_log remove="remove"/>
    <query_views_log remove="remove"/>
    <text_log remove="remove"/>
    <error_log remove="remove"/>
    <processors_profile_log remove="remove"/>
    <opentelemetry_span_log remove="remove"/>

    <!-- These grow without end. -->
    <trace_log remove="remove"/>
    <part_log remove="remove"/>
    <metric_log remove="remove"/>
    <query_metric_log remove="remove"/>
    <asynchronous_metric_log remove="remove"/>

    <mysql_port remove="remove"/>
    <postgresql_port remove="remove"/>
</clickhouse>
