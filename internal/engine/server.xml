<clickhouse>
    <users_config>users.xml</users_config>
    <timezone>UTC</timezone>

    <!-- The defaults assume a machine of one's own: several of these caches may otherwise grow to 5 GiB. -->
    <mark_cache_size>33554432</mark_cache_size>
    <index_mark_cache_size>16777216</index_mark_cache_size>
    <primary_index_cache_size>33554432</primary_index_cache_size>
    <query_condition_cache_size>8388608</query_condition_cache_size>
    <compiled_expression_cache_size>8388608</compiled_expression_cache_size>
    <uncompressed_cache_size>0</uncompressed_cache_size>
    <index_uncompressed_cache_size>0</index_uncompressed_cache_size>
    <mmap_cache_size>0</mmap_cache_size>

    <max_thread_pool_free_size>16</max_thread_pool_free_size>
    <background_pool_size>4</background_pool_size>
    <background_common_pool_size>2</background_common_pool_size>
    <background_schedule_pool_size>8</background_schedule_pool_size>
    <background_move_pool_size>1</background_move_pool_size>
    <background_fetches_pool_size>1</background_fetches_pool_size>
    <merges_mutations_memory_usage_soft_limit>268435456</merges_mutations_memory_usage_soft_limit>

    <storage_configuration>
        <disks><default><keep_free_space_bytes from_env="FLOOR"/></default></disks>
    </storage_configuration>

    <merge_tree>
        <!-- Acknowledged means kept, whatever a table's own definition leaves out. -->
        <fsync_after_insert>1</fsync_after_insert>
        <fsync_part_directory>1</fsync_part_directory>
        <!-- A merged part must be on disk before the parts that it replaces are removed. -->
        <min_rows_to_fsync_after_merge>1</min_rows_to_fsync_after_merge>
        <!-- Replaced parts hold memory and disk for as long as they stay. -->
        <old_parts_lifetime>30</old_parts_lifetime>
        <!-- No query here is planned by column statistics, and every insert and merge would build them. -->
        <auto_statistics_types></auto_statistics_types>
        <!-- These must fit in the smaller background pool. -->
        <number_of_free_entries_in_pool_to_execute_mutation>2</number_of_free_entries_in_pool_to_execute_mutation>
        <number_of_free_entries_in_pool_to_lower_max_size_of_merge>2</number_of_free_entries_in_pool_to_lower_max_size_of_merge>
        <number_of_free_entries_in_pool_to_execute_optimize_entire_partition>2</number_of_free_entries_in_pool_to_execute_optimize_entire_partition>
    </merge_tree>
</clickhouse>
