<clickhouse>
    <profiles>
        <default/>
        <!-- The engine logs itself in as "default", with no password, and so takes that user's only session. -->
        <engine>
            <max_sessions_for_user>1</max_sessions_for_user>
        </engine>
        <!-- A big query spills to disk, where a memory limit would make it fail. -->
        <service>
            <max_bytes_before_external_group_by>67108864</max_bytes_before_external_group_by>
            <max_bytes_before_external_sort>67108864</max_bytes_before_external_sort>
            <max_bytes_ratio_before_external_group_by>0</max_bytes_ratio_before_external_group_by>
            <max_bytes_ratio_before_external_sort>0</max_bytes_ratio_before_external_sort>
            <prefer_external_sort_block_bytes>2097152</prefer_external_sort_block_bytes>
            <min_free_disk_space_for_temporary_data from_env="FLOOR"/>
            <max_threads>4</max_threads>
            <log_queries>0</log_queries>
            <!-- Most queries read a few granules, and these would cost them a third of their time. -->
            <local_filesystem_read_method>pread</local_filesystem_read_method>
            <use_query_condition_cache>0</use_query_condition_cache>
            <send_profile_events>0</send_profile_events>
            <log_processors_profiles>0</log_processors_profiles>
            <query_profiler_real_time_period_ns>0</query_profiler_real_time_period_ns>
            <query_profiler_cpu_time_period_ns>0</query_profiler_cpu_time_period_ns>
        </service>
        <!-- For people's own SQL. docs/reference/sql.md states these bounds. -->
        <viewer>
            <profile>service</profile>
            <readonly>1</readonly>
            <allow_ddl>0</allow_ddl>
            <max_execution_time>30</max_execution_time>
            <max_memory_usage>268435456</max_memory_usage>
            <max_temporary_data_on_disk_size_for_query>1073741824</max_temporary_data_on_disk_size_for_query>
            <max_threads>1</max_threads>
            <max_block_size>2048</max_block_size>
            <!-- A row that is missing from an outer join is NULL, as in any other SQL, and not a verdict of ''. -->
            <join_use_nulls>1</join_use_nulls>
            <describe_compact_output>1</describe_compact_output>
            <print_pretty_type_names>0</print_pretty_type_names>
            <date_time_output_format>iso</date_time_output_format>
            <output_format_json_quote_64bit_integers>0</output_format_json_quote_64bit_integers>
            <output_format_json_escape_forward_slashes>0</output_format_json_escape_forward_slashes>
            <output_format_json_validate_utf8>1</output_format_json_validate_utf8>
        </viewer>
    </profiles>
    <users>
        <default>
            <password/>
            <networks><ip>127.0.0.1</ip></networks>
            <profile>engine</profile>
            <grants>
                <query>GRANT SYSTEM LISTEN ON *.*</query>
                <query>GRANT SELECT ON system.numbers</query>
            </grants>
        </default>
        <readback>
            <password_sha256_hex>%[1]x</password_sha256_hex>
            <networks><ip>127.0.0.1</ip></networks>
            <profile>service</profile>
        </readback>
        <viewer>
            <password_sha256_hex>%[1]x</password_sha256_hex>
            <networks><ip>127.0.0.1</ip></networks>
            <profile>viewer</profile>
            <grants>
                <query>GRANT SELECT ON readback.view_*</query>
            </grants>
        </viewer>
    </users>
</clickhouse>
